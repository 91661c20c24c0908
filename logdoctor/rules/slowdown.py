"""Steps became slower and stayed slower, or mostly wait for data.

## What it detects
The time per step, from a printed step time or speed, or else from timestamps or a progress bar's clock, is lastingly
above its earlier level. If the log times data loading, it says whether that is the reason. A run that waited for
data from the start gets an `info`.

## Why it matters
It costs the same as a crash, only unnoticed, and a leak that slows a run often kills it later.

## When it is wrong
Growing batches or sequence lengths make steps slower on purpose. It stays silent if a printed throughput holds up.

## What to try
Look for something that grows with each step, another job on the machine, or slow storage.
"""

from collections.abc import Iterator
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from logdoctor.model import wording
from logdoctor.model.arrays import Floats
from logdoctor.model.findings import Advice, Finding, Kind, Limits, Moment, Threshold
from logdoctor.model.timeline import Attempt, Point, Series
from logdoctor.model.vocabulary import Role
from logdoctor.parsing.roles import is_data_time
from logdoctor.rules.common.levels import bounded, median, tail_start
from logdoctor.rules.common.rule import Rule
from logdoctor.rules.common.tips import Context

THRESHOLDS = {
    "factor": Threshold(1.5, "Times the earlier time per step. Shared machines drift by less."),
    "share": Threshold(0.2, "Of the run, that must be slow up to its end. Evaluation and saving are brief."),
    "seconds_lost": Threshold(10, "Below this it is timer noise, and nobody would act on it."),
}
_SEGMENTS = 20
_FEWEST_READINGS = 30


class _Pace(NamedTuple):
    """The cost of a step in each twentieth of the run."""

    cost: Floats
    points: list[Point]
    seconds: float | None
    """How many seconds one unit of cost is, where that is known."""


class _Clue(Enum):
    DATA_WAIT = auto()


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    times = [p for series in attempt.with_role(Role.STEP_TIME) if (p := _printed(series, inverse=False))]
    speeds = [p for series in attempt.with_role(Role.THROUGHPUT) if (p := _printed(series, inverse=True))]
    paces = times[:1] + speeds or [p for p in [_from_the_clock(attempt)] if p]
    waits = [
        p
        for s in attempt.series
        if is_data_time(s.name) and not s.summary and (p := _printed(s, inverse=False, floor=1e-9))
    ]
    starts = [_slow_from(pace.cost, limits) for pace in paces]
    if paces and None not in starts and (start := starts[0]) is not None:
        pace = paces[0]
        before, after = median(pace.cost[:start]), median(pace.cost[start:])
        onset, last = pace.points[start], attempt.last or pace.points[-1]
        if _seconds_lost(attempt, pace, start, after - before, after) >= limits["seconds_lost"]:
            waiting = (
                bool(waits and times)
                and median(waits[0].cost[start:]) - median(waits[0].cost[:start]) > (after - before) / 2
            )
            change = (
                f", from {wording.number(before * pace.seconds)} s to {wording.number(after * pace.seconds)} s each"
                if pace.seconds
                else ""
            )
            yield Finding(
                severity="warning",
                summary=f"Steps became {wording.times(after / before)} slower near {wording.place(onset)}{change}"
                + (", because they wait for data." if waiting else "."),
                moments=(
                    Moment("still at the old speed", pace.points[start - 1]),
                    Moment("slower from about here", onset),
                    Moment("still slow", last),
                ),
                onset=onset,
                onset_estimated=True,
                last_good=last,
                traits=frozenset({_Clue.DATA_WAIT} if waiting else ()),
            )
            return
    if waits and times and median(waits[0].cost) > max(0.5 * median(times[0].cost), 0.05):
        share = (
            f"{wording.number(median(waits[0].cost))} s of data loading beside a step time of "
            f"{wording.number(median(times[0].cost))} s"
        )
        yield Finding(
            severity="info",
            summary=f"Steps spend much of their time waiting for data: {share}.",
            moments=(Moment("a typical step", waits[0].points[_SEGMENTS // 2]),),
            traits=frozenset({_Clue.DATA_WAIT}),
        )


def _printed(series: Series, inverse: bool, floor: float = 0) -> _Pace | None:
    series = series.finite
    if len(series) < _FEWEST_READINGS:
        return None
    edges = np.linspace(0, len(series), _SEGMENTS + 1).astype(int)
    stride = max(len(series) // 20_000, 1)
    level = np.array([median(bounded(series.value[low:high:stride])) for low, high in pairwise(edges)])
    level = np.maximum(level, floor)
    is_running_total = (
        not inverse and (np.diff(series.value[:2000]) > 0).mean() > 0.8 and series.value[-1] > 5 * series.value[0]
    )
    if not (level > 1e-100).all() or is_running_total:
        return None
    seconds = None if inverse else series.unit_seconds
    return _Pace(1 / level if inverse else level, [series.point(index) for index in edges[:-1]], seconds)


def _from_the_clock(attempt: Attempt) -> _Pace | None:
    track = attempt.track
    if track is None or len(track) < _FEWEST_READINGS or np.isnan(track.step).any():
        return None
    points = [track.point(index) for index in np.linspace(0, len(track) - 1, _SEGMENTS + 1).astype(int)]
    seconds = [attempt.clock(point) for point in points[:2]]
    if None in seconds:
        return None
    elapsed = np.diff(np.array(seconds + [attempt.clock(point) for point in points[2:]], float))
    steps = np.diff(np.array([point.step for point in points], float))
    # Clocks tick in seconds, and a bar's clock restarts with each epoch.
    if not ((elapsed >= 0).all() and (steps > 0).all() and elapsed.sum() >= _SEGMENTS * 3):
        return None
    return _Pace(np.maximum(elapsed, 1) / steps, points[:-1], 1.0)


def _slow_from(cost: Floats, limits: Limits) -> int | None:
    late = median(cost[-max(round(limits["share"] * _SEGMENTS), 1) :])
    early = median(cost[: _SEGMENTS // 4])
    if late < limits["factor"] * early:
        return None
    start = tail_start(cost > min(limits["factor"] * early, (early + late) / 2))
    is_lasting = _SEGMENTS - start >= limits["share"] * _SEGMENTS and start >= 3
    # A run that was this slow before is only uneven.
    is_new = is_lasting and (cost[1:start] >= 0.9 * late).sum() <= 1
    return start if is_new and median(cost[start:]) >= limits["factor"] * median(cost[:start]) else None


def _seconds_lost(attempt: Attempt, pace: _Pace, start: int, extra: float, cost: float) -> float:
    onset, last = pace.points[start], attempt.last or pace.points[-1]
    steps = last.step - onset.step if last.step is not None and onset.step is not None else _FEWEST_READINGS
    if pace.seconds:
        return extra * pace.seconds * steps
    began, ended = attempt.clock(onset), attempt.clock(last)
    return (ended - began) * extra / cost if began is not None and ended is not None else float(steps) / 10


def advise(finding: Finding, context: Context) -> Iterator[Advice]:
    if _Clue.DATA_WAIT in finding.traits:
        yield Advice("speed-up-loading", "Use more data loader workers, and copy the data to a local disk.")
    else:
        yield Advice(
            "find-slowdown",
            "Look for something that grows with each step, for other jobs on the machine, and for a throttled GPU.",
        )


RULE = Rule("slowdown", __doc__, check, thresholds=THRESHOLDS, kind=Kind.SYMPTOM, advise=advise)
