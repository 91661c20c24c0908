"""A finite loss leaves its level and stays away.

## What it detects
The median of the last readings is far above the lowest level that the loss had held, or has given back much of what
the run had gained. Distances count in units of the old level or its noise, so negative losses work. In a few lines,
it goes by shape: a steady climb, a clean step up, 20 times the untrained loss, a size above 1e15, or a fall without
bound. It also compares a resumed attempt with the level at which its checkpoint was saved.

## Why it matters
The run may exit cleanly with a model that is worse than an earlier checkpoint.

## When it is wrong
A change of data, task or loss weights in mid-run looks the same. GAN and RL losses must move 20 times their level.

## What to try
Go back to a checkpoint from before the onset, with a lower learning rate and with clipping.
"""

from collections.abc import Iterator
from enum import Enum, auto

import numpy as np

from logdoctor.model import wording
from logdoctor.model.findings import Advice, Finding, Kind, Limits, Moment, Threshold, Trait
from logdoctor.model.names import words_of
from logdoctor.model.timeline import Attempt, Series
from logdoctor.model.vocabulary import Role
from logdoctor.rules.common import tips
from logdoctor.rules.common.excursions import Bar, stretches
from logdoctor.rules.common.levels import bounded, is_a_game, judged_loss, median, noise, was_rate_rising
from logdoctor.rules.common.rule import Rule
from logdoctor.rules.common.tips import Context

THRESHOLDS = {
    "factor": Threshold(4, "Times the old level. Rate restarts and rounding of tiny losses stay below this."),
    "progress_lost": Threshold(
        0.4, "Or this share of all progress undone, at 6 times the noise: for losses that never get near 0."
    ),
    "after_resume": Threshold(2, "Times the level before the restart. A true resume changes nothing."),
}


class _Clue(Enum):
    AFTER_RESUME = auto()


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    loss = judged_loss(attempt)
    # A critic's loss grows with the returns that it predicts.
    if loss is None or (is_a_game(attempt) and {"value", "critic", "q", "vf"} & set(words_of(loss.name))):
        return
    bar = Bar(
        limits["factor"], limits["progress_lost"], is_a_game(attempt), attempt.from_scratch, attempt.interval or 1
    )
    for start, peak, stop, base, _ in stretches(loss.value, bar):
        if stop is not None:
            continue
        onset, name = loss.point(start), wording.metric(loss)
        moments = [Moment(f"{name} leaves its level of {wording.number(base)}", onset)]
        if start < peak < len(loss) - 1 and loss.value[peak] - base > 3 * (loss.value[-1] - base):
            moments.append(Moment(f"{name} peaks at {wording.number(loss.value[peak])}", loss.point(peak)))
        if start < len(loss) - 1:
            moments.append(Moment(f"{name} ends at {wording.number(loss.value[-1])}", loss.point(-1)))
        story = f"diverged at {wording.place(onset)}, from {wording.number(base)} to {wording.number(loss.value[-1])}"
        if not start:
            story = f"was already {wording.number(loss.value[0])} at {wording.place(onset)}, its first reading here"
            moments[0] = Moment(f"{name} is already absurd", onset)
        rising = was_rate_rising(attempt, loss, start)
        yield Finding(
            severity="error",
            summary=wording.sentence(f"{name} {story}, and did not come back"),
            moments=tuple(moments),
            onset=onset,
            last_good=loss.point(start - 1) if start else None,
            details=("The learning rate was still rising when it began.",) if rising else (),
            traits=frozenset({Trait.RATE_RISING} if rising else ()),
        )
        return
    if not bar.is_game:
        yield from _worse_after_resuming(attempt, loss, limits["after_resume"])


def _worse_after_resuming(attempt: Attempt, loss: Series, factor: float) -> Iterator[Finding]:
    previous = attempt.previous
    while previous and not previous.trained:
        previous = previous.previous
    earlier = judged_loss(previous) if previous else None
    if earlier is None or earlier.name != loss.name or not loss.step[0] > earlier.step[0] or attempt.from_scratch:
        return
    saved = earlier.take(earlier.step <= loss.step[0])
    history, values = bounded(saved.value[-20:]), bounded(loss.value)
    base, now = median(history[-10:]), median(values[:10])
    gap = max(
        (factor - 1) * abs(base) * (1 if base > 0 else 0.5), 8 * noise(history), 0.01 * (float(earlier.value[0]) - base)
    )
    if len(history) < 3 or now - base <= gap:
        return
    back = np.flatnonzero(values <= base + (now - base) / 4)
    recovered = median(values[-10:]) <= base + gap and len(back) > 0
    yield Finding(
        severity="warning" if recovered or median(values[-10:]) < now - (now - base) / 2 else "error",
        summary=wording.sentence(
            f"{wording.metric(loss)} was worse after resuming at {wording.place(loss.point(0))}: "
            f"{wording.number(now)}, against {wording.number(base)} before the restart"
        ),
        moments=(Moment("before the restart", saved.point(-1)), Moment("after resuming", loss.point(0))),
        onset=loss.point(0),
        until=loss.point(int(back[0])) if recovered else None,
        last_good=saved.point(-1),
        traits=frozenset({_Clue.AFTER_RESUME}),
    )


def advise(finding: Finding, context: Context) -> Iterator[Advice]:
    yield from tips.resume_before_trouble(finding, context)
    if _Clue.AFTER_RESUME not in finding.traits:
        yield tips.lower_rate(finding, context)
        yield tips.clip(context)
        return
    yield Advice(
        "check-resume", "Check that the optimizer, schedule and loss scale were restored along with the weights."
    )
    if context.uses_fp16:
        yield tips.leave_fp16(context)


RULE = Rule(
    "loss-divergence",
    __doc__,
    check,
    thresholds=THRESHOLDS,
    kind=Kind.NUMERIC,
    checked={Role.LOSS: "divergence"},
    wastes_steps=True,
    advise=advise,
)
