"""The loss scale falls and does not recover, so every update is skipped.

## What it detects
A scale that is below 1 and still falling, that overflows again and again at its floor, or that slides unbroken to
single digits or to the end of the log in mid-run; and crashes that prove it, such as apex's ZeroDivisionError. If the
log shows only the tail, the onset is dated by counting halvings: from 65536, it takes 1,091 to reach 0.

## Why it matters
No scale cures a NaN that the model makes itself. The run keeps printing, and learns nothing.

## When it is wrong
The estimate assumes an unbroken streak and one backward pass per step; an interrupted decline began earlier. The
search for a scale at start-up, routine overflows, and a low scale that trains are normal and get an `info`.

## What to try
Resume from before the onset, in bf16 or fp32. A minimum scale removes the crash, not the fault.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from logdoctor.model import wording
from logdoctor.model.findings import Advice, Finding, Kind, Limits, Moment, Threshold, Trait
from logdoctor.model.timeline import Attempt, Failure, Point
from logdoctor.model.vocabulary import Cause, Role
from logdoctor.rules.common import tips
from logdoctor.rules.common.non_finite import note
from logdoctor.rules.common.rule import CERTAIN_LINES, CERTAIN_STEPS, Rule
from logdoctor.rules.common.scales import HIGHEST_START, USUAL_START, ZERO, History, exponent, histories
from logdoctor.rules.common.tips import Context
from logdoctor.stats.stretches import runs, tail_start

THRESHOLDS = {
    "halvings": Threshold(
        6,
        "In a row, in mid-run, from 64 or more down to single digits or to the end of the log. A good run had seven "
        "in a row, but went on at 256.",
    ),
    "hopeless_scale": Threshold(1 / 64, "Below this, even a slow decline counts. A good run trained at 0.0625."),
    "skipped_steps": Threshold(
        50, "In a row, at a scale that is fixed or not shown. A search from 2^32 takes about 20."
    ),
}
_STARTUP_STEPS, _STARTUP_READINGS = 50, 20
"""A scaler's search for its scale is over by then."""
_LOW_SCALE, _HIGH_SCALE, _WORKING_SCALE = 10, 64, 128
"""A slide runs from high to low. A printed scale that reached the third shows a scaler at work."""
_FAR_BELOW_START = 4096
_FEWEST_IN_A_ROW = 3
"""Overflows, halvings or good readings. Fewer can be chance."""
_MOST_ENTRIES_BACK = 20
"""How far back an interrupted decline is dated."""
_MOST_UNSEEN_HALVINGS = 30
"""A first scale further down than this must have had a history before the log."""
_RECIPROCAL_OVERFLOWS = -128
"""Below 2 to this power, 1 / scale is infinite in fp32."""
_CERTAIN_SCALE = 2.0**-12
"""Eight halvings below the lowest scale at which a good run was seen to train."""


class _Fall(NamedTuple):
    """The entries of a history that make a collapse."""

    history: History
    start: int
    stop: int

    @property
    def first(self) -> int:
        """A printed scale is still good at the reading where the fall starts."""
        is_bad = self.history.announced or self.start + 1 >= self.stop or self.history.scale[self.start] <= 1
        return self.start if is_bad else self.start + 1

    @property
    def is_final(self) -> bool:
        return self.stop == len(self.history)

    @property
    def end_scale(self) -> float:
        return float(self.history.scale[self.stop - 1])

    @property
    def halvings(self) -> int:
        """An overflow message shows the scale after its own halving."""
        shown = exponent(self.history.scale[self.start]) - exponent(self.end_scale)
        return shown + 1 if self.history.announced else shown

    @property
    def is_only_skips(self) -> bool:
        """Whether the scale is not shown, or stays where it was and is not low."""
        return not self.end_scale < max(_LOW_SCALE, self.history.scale[self.start])

    @property
    def at_floor(self) -> bool:
        return bool(self.history.at_floor[self.stop - 1])


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    failure = attempt.ending.failure
    proof = failure if failure and failure.cause in (Cause.SCALE_ZERO, Cause.SCALE_FLOOR) else None
    falls = list(filter(None, (_find_fall(attempt, history, limits, bool(proof)) for history in histories(attempt))))
    if falls:
        worst, *others = sorted(falls, key=lambda fall: (not fall.is_final, np.nan_to_num(fall.end_scale, nan=np.inf)))
        finding = _collapse(attempt, worst, others, limits)
        yield replace(finding, severity="error", until=None, is_ending=True) if proof else finding
    elif proof:
        yield _from_the_crash(attempt, proof)
    elif attempt.skips:
        yield _routine(attempt)


def _goes_on(attempt: Attempt, history: History) -> bool:
    """Whether good steps follow the last overflow."""
    return history.announced and len(attempt.track or ()) - int(history.readings_before[-1]) > _FEWEST_IN_A_ROW


def _find_fall(attempt: Attempt, history: History, limits: Limits, proved: bool) -> _Fall | None:
    start = _final_fall(attempt, history, limits, proved)
    if start is not None:
        return _Fall(history, start, len(history))
    for joined_from, stop in reversed(runs(history.joined)):
        fall = _Fall(history, joined_from - 1, stop)
        if fall.halvings < limits["halvings"]:
            continue
        began_high = history.scale[fall.start] >= _HIGH_SCALE and _is_mid_run(attempt, history, fall.start)
        if fall.end_scale < limits["hopeless_scale"] ** 2:
            return fall
        if began_high and (fall.end_scale < _LOW_SCALE or _is_still_halving(attempt, fall)):
            return fall
    return None


def _is_still_halving(attempt: Attempt, fall: _Fall) -> bool:
    """Whether the scale halves at every step right up to the end of the log."""
    history = fall.history
    if history.announced:
        return fall.is_final and len(attempt.track or ()) - int(history.readings_before[-1]) <= 1
    return fall.is_final and bool(fall.halvings >= history.step[-1] - history.step[fall.start])


def _final_fall(attempt: Attempt, history: History, limits: Limits, proved: bool) -> int | None:
    """Where the collapse that ends the history begins."""
    scale, length = history.scale, len(history)
    is_tiny = scale[-1] < limits["hopeless_scale"]
    if _goes_on(attempt, history) and not is_tiny:
        return None
    streak = history.last_streak
    if not scale[-1] <= 1 and history.announced and not proved:
        return streak if history.count[streak:].sum() >= limits["skipped_steps"] else None
    decline = tail_start(np.diff(scale) <= 0)
    since = decline if history.announced else streak
    # Where the log shows no good step at all, any fall below 1 counts.
    needed = _FEWEST_IN_A_ROW if attempt.track else 1
    still_falls = scale[-1] < 1 and exponent(scale[since]) - exponent(scale[-1]) >= needed
    # A printed scale that never was anything but 0 only means that there is no scaler.
    is_hopeless = is_tiny and (history.announced or scale.max() > scale[-1] or _is_broken(attempt))
    if is_hopeless or still_falls or history.at_floor[-1] or (proved and history.announced):
        is_streak = length - streak >= _FEWEST_IN_A_ROW or history.at_floor[-1]
        return streak if is_streak else max(since, length - _MOST_ENTRIES_BACK)
    if not history.announced and scale[-1] <= 1 and scale.max() >= _WORKING_SCALE and _is_broken(attempt):
        return max(decline, tail_start(scale <= 1) - _FEWEST_IN_A_ROW, 0)
    return None


def _is_broken(attempt: Attempt) -> bool:
    lasts = [series.value[-1] for role in (Role.LOSS, Role.GRAD_NORM) for series in attempt.with_role(role)]
    return not np.isfinite(lasts).all()


def _is_mid_run(attempt: Attempt, history: History, start: int) -> bool:
    first, step = attempt.first, history.step[start]
    if first is None:
        # A search begins at 2^15 or above, so an excerpt that opens far below that has a past.
        return not attempt.started and _WORKING_SCALE <= float(history.scale[start]) <= _FAR_BELOW_START
    if not history.readings_before[start]:
        return False
    if first.step is None or np.isnan(step):
        return bool(history.readings_before[start] >= _STARTUP_READINGS)
    return bool(step - (first.step if attempt.started or attempt.from_scratch else 0) >= _STARTUP_STEPS)


def _collapse(attempt: Attempt, fall: _Fall, others: Sequence[_Fall], limits: Limits) -> Finding:
    history, track = fall.history, attempt.track
    shown = history.point(fall.first)
    lasts = fall.is_final and not _goes_on(attempt, history)
    is_fatal = lasts and _is_fatal(attempt, fall, limits)
    before, after = int(history.readings_before[fall.first]), int(history.readings_before[fall.stop - 1])
    until = track.point(after) if track and not lasts and after < len(track) else None
    what = _what_happened(fall) + _loss_meanwhile(attempt)
    where = wording.place(shown)
    since = f"with overflows from {where} on" if history.announced else f"a fall that had begun by {where}"
    finding = Finding(
        severity="error" if is_fatal else "warning",
        summary=f"{what}, {since}{'; training then went on' if until else ''}.",
        sequel=f"Then {_what_happened(fall).replace('The', 'the', 1)}.",
        moments=tuple(_moments(attempt, fall, others)),
        onset=shown,
        until=until,
        last_good=track.point(before - 1) if track and before else None,
        details=tuple(_details(attempt, fall.end_scale, bool(others), is_fatal)),
        unknowns=tuple(_unknown_values(attempt)),
        traits=_traits(attempt),
    )
    halvings = USUAL_START - exponent(history.scale[0])
    if not history.announced or fall.first or halvings <= _MOST_UNSEEN_HALVINGS:
        return finding
    unit = "steps" if shown.step is not None else "skipped updates"
    summary = f"{what}. It began about {round(halvings - 1, -1):,} {unit} before the first overflow shown."
    dated = _dated_back(finding, shown, halvings, "from 65536 reach the first scale shown")
    return replace(dated, summary=summary, sequel="")


def _is_fatal(attempt: Attempt, fall: _Fall, limits: Limits) -> bool:
    history = fall.history
    is_long = history.count[fall.first : fall.stop].sum() >= _FEWEST_IN_A_ROW or fall.at_floor
    is_unbroken = is_long and bool(history.joined[fall.first + 1 : fall.stop].all())
    # Above 1 the scale has room to fall, and may yet find a level that works.
    may_recover = fall.end_scale > 1 and history.count[fall.start : fall.stop].sum() < limits["skipped_steps"]
    is_stuck = (is_unbroken or _is_broken(attempt)) and not may_recover
    return is_stuck or fall.end_scale < limits["hopeless_scale"] ** 2


def _what_happened(fall: _Fall) -> str:
    if fall.is_only_skips:
        skipped = fall.history.count[fall.start : fall.stop].sum()
        return f"The loss scaler skipped {wording.count(skipped, 'step')} in a row"
    if fall.at_floor:
        return "The loss scale was stuck at its floor"
    return f"The loss scale {'collapsed' if fall.end_scale <= 1 else 'slid'} to {wording.number(fall.end_scale)}"


def _moments(attempt: Attempt, fall: _Fall, others: Sequence[_Fall]) -> Iterator[Moment]:
    history = fall.history
    name = "the scale" if history.scaler is None or len(attempt.skips) < 2 else f"scaler {history.scaler}"
    if fall.is_only_skips:
        yield Moment("steps are skipped from here", history.point(fall.first))
        yield Moment("they still are", history.point(fall.stop - 1))
        return
    if fall.first < fall.stop - 1:
        verb = "overflows, down to" if history.announced else "has fallen to"
        yield Moment(f"{name} {verb} {wording.number(history.scale[fall.first])}", history.point(fall.first))
    yield Moment(f"{name} reaches {wording.number(fall.end_scale)}", history.point(fall.stop - 1))
    for other in others:
        if other.history.scaler is not None:
            label = f"scaler {other.history.scaler} is down to {wording.number(other.end_scale)}"
            yield Moment(label, other.history.point(other.stop - 1))


def _dated_back(finding: Finding, shown: Point, halvings: int, reasoning: str) -> Finding:
    """Returns the finding with an estimated onset: `shown` is the last of so many halvings, one to a step."""
    onset, earliest, lines = shown._replace(epoch=None, batch=None), None, "the first overflows"
    if shown.step is not None:
        onset = onset._replace(step=max(shown.step - halvings + 1, 0))
        earliest = max(shown.step - halvings + 1 - (HIGHEST_START - USUAL_START), 0)
        lines = f"the lines from step {max(earliest - 100, 0) // 100 * 100} on"
    estimate = Moment(f"overflows begin (estimate: {halvings:,} halvings {reasoning})", None, onset.step)
    unknown = f"The true onset, which is earlier if the decline was ever interrupted. Include {lines}."
    return replace(
        finding,
        moments=(estimate, *finding.moments),
        onset=onset,
        onset_estimated=onset.step is not None,
        last_good=None,
        earliest_step=earliest,
        unknowns=(unknown, *finding.unknowns),
    )


def _has_finite_loss(attempt: Attempt) -> bool:
    return bool(attempt.loss and np.isfinite(attempt.loss.value[-1]))


def _loss_meanwhile(attempt: Attempt) -> str:
    if not attempt.loss:
        return ""
    return " while the loss stayed finite" if _has_finite_loss(attempt) else " while the loss was NaN"


def _traits(attempt: Attempt) -> frozenset[Trait]:
    return frozenset([Trait.UPDATES_SKIPPED, *([Trait.FINITE_LOSS] if _has_finite_loss(attempt) else [])])


def _details(attempt: Attempt, scale: float, several: bool, is_fatal: bool) -> Iterator[str]:
    if several:
        yield "More than one scaler fell, which suggests a non-finite value that their losses share."
    if len(attempt.skips) > 1:
        yield "Halvings count backward passes, and a trainer may make several in one iteration."
    if not is_fatal:
        return
    if _has_finite_loss(attempt):
        yield "The forward pass was finite and the backward pass was not, at any scale, so the weights stood still."
        if scale == 0 and attempt.ending.failure and attempt.ending.failure.cause is Cause.SCALE_ZERO:
            last = f"At least the last {_RECIPROCAL_OVERFLOWS - ZERO} steps"
            yield f"{last} were all skipped: an update at such a scale would have made the loss NaN."
    elif scale < 1:
        yield "At a scale this small, scaling is not the cause: the NaN comes from the model or the data."


def _unknown_values(attempt: Attempt) -> Iterator[str]:
    names = {Role.LOSS: "the loss", Role.GRAD_NORM: "the grad norm"}
    missing = [name for role, name in names.items() if not attempt.with_role(role)]
    if missing and (not attempt.loss or _has_finite_loss(attempt)):
        them = "them" if len(missing) > 1 else "it"
        yield wording.sentence(f"{wording.listed(missing)}, which would show what broke first. Log {them} next time")


def _from_the_crash(attempt: Attempt, proof: Failure) -> Finding:
    """Returns the collapse that only the crash shows. If the scale is 0, the step before the crash took it there."""
    point, halvings = proof.point, USUAL_START - ZERO
    by_step = "" if point.step is None else f" by step {point.step}"
    finding = Finding(
        severity="error",
        summary=wording.sentence(f"The loss scale collapsed{by_step}: {proof.explanation}"),
        moments=(),
        onset=point,
        unknowns=tuple(_unknown_values(attempt)),
        traits=_traits(attempt),
        is_ending=True,
    )
    if proof.cause is not Cause.SCALE_ZERO:
        return finding
    if attempt.loss and _has_finite_loss(attempt):
        finding = replace(finding, moments=(Moment("the loss is still finite", attempt.loss.point(-1)),))
    if point.step is not None and attempt.track is not None and attempt.track.value.any():
        point = point._replace(step=point.step - 1)
    finding = _dated_back(finding, point, halvings, "take 65536 to 0")
    when = f"about {round(halvings, -1):,} skipped updates"
    how_we_know = "No overflow line is shown, but only a scale of 0 gives this error."
    if finding.onset and finding.onset.step is not None:
        when = f"near step {finding.onset.step}, about {round(halvings, -1):,} skipped steps"
        how_we_know += f" The scale was below 1 by step {finding.onset.step + USUAL_START} for certain."
    summary = f"The loss scale collapsed to 0{_loss_meanwhile(attempt)}. It began {when} before the crash."
    return replace(finding, summary=summary, details=(how_we_know, *_details(attempt, 0, several=False, is_fatal=True)))


def _routine(attempt: Attempt) -> Finding:
    skips = attempt.skips[0]
    total = sum(float(each.count.sum()) for each in attempt.skips)
    scale = "" if np.isnan(skips.scale[-1]) else f", the last to a scale of {wording.number(skips.scale[-1])}"
    why = "A loss scaler finds and keeps its scale by skipping a step now and then."
    return note(f"{wording.count(total, 'overflow')}{scale}: normal. {why}", "the first overflow", skips.point(0))


def advise(finding: Finding, context: Context) -> Iterator[Advice]:
    yield from tips.resume_before_trouble(finding, context)
    yield tips.leave_fp16(context)
    yield tips.find_operation(context)
    yield Advice("keep-scale-floor", "Do not set a minimum loss scale or patch the division: that hides the fault.")


def is_certain(attempt: Attempt) -> bool:
    """Whether some scaler has skipped every step for long, or has long been far below any usable scale."""
    for history in histories(attempt):
        start = history.last_streak if history.announced else tail_start(history.scale < 1)
        if len(history) - start < CERTAIN_LINES:
            continue
        steps = np.nan_to_num(history.step[-1] - history.step[start]) + 1
        is_unbroken = history.announced and history.count[start:].sum() >= CERTAIN_STEPS
        if is_unbroken or (steps >= CERTAIN_STEPS and history.scale[-1] < _CERTAIN_SCALE):
            return True
    return False


RULE = Rule(
    "loss-scale-collapse",
    __doc__,
    check,
    thresholds=THRESHOLDS,
    kind=Kind.NUMERIC,
    checked={Role.LOSS_SCALE: "collapse"},
    is_certain=is_certain,
    wastes_steps=True,
    advise=advise,
)
