"""A finite loss leaves its level and comes back.

## What it detects
Single readings far above their neighbours, and stretches that would be a `loss-divergence` had they not returned.

## Why it matters
One bad update can undo hours of training, and spikes often come before a NaN.

## When it is wrong
It ignores the first ten readings of a new run, losses that spread over decades by nature, and spikes of one size
that recur four times or more.

## What to try
Look at the batch of that step, and clip the gradients.
"""

from collections.abc import Iterator

from logdoctor.model import wording
from logdoctor.model.findings import Advice, Finding, Kind, Limits, Moment, Threshold
from logdoctor.model.timeline import Attempt
from logdoctor.model.vocabulary import Role
from logdoctor.rules.common import tips
from logdoctor.rules.common.excursions import Bar, spikes, stretches
from logdoctor.rules.common.levels import is_a_game, judged_loss
from logdoctor.rules.common.rule import Rule
from logdoctor.rules.common.tips import Context

THRESHOLDS = {
    "factor": Threshold(
        30,
        "Times the local level, for one reading. Good runs reached 28. In a very quiet loss, a sixth of "
        "this is enough.",
    ),
    "stretch_factor": Threshold(4, "Times the old level, for several readings in a row."),
    "progress_lost": Threshold(0.4, "Or this share of all progress undone for a while."),
}
_MOST_SHOWN = 3
_SETTLING_READINGS, _SETTLING_STEPS = 10, 200


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    loss = judged_loss(attempt)
    if loss is None or loss.role is not Role.LOSS:
        return
    settling = int((~(loss.step[:_SETTLING_READINGS] > _SETTLING_STEPS)).sum()) * attempt.from_scratch
    bar = Bar(
        limits["stretch_factor"],
        limits["progress_lost"],
        is_a_game(attempt),
        attempt.from_scratch,
        attempt.interval or 1,
        settling,
    )
    longer = stretches(loss.value, bar)
    diverged = next((e.start for e in longer if e.stop is None), len(loss))
    found = [e for e in longer if e.stop is not None]
    for spike in spikes(loss.value, limits["factor"], settling):
        is_new = not any(e.start <= spike.peak <= (e.stop or 0) for e in found)
        opens_divergence = diverged <= spike.start <= diverged + 5 and spike.stop is not None and spike.size > 100
        if is_new and (
            spike.start < diverged
            or (opens_divergence and loss.value[-1] - spike.base < (loss.value[spike.peak] - spike.base) / 10)
        ):
            found.append(spike)
    if not found:
        return
    found.sort(key=lambda excursion: excursion.start)
    first, tallest = found[0], max(found, key=lambda e: e.size)
    shown = sorted(sorted(found, key=lambda e: (e is not first, -e.size))[:_MOST_SHOWN])
    others = f", one of {len(found)} spikes" if len(found) > 1 else ""
    if tallest.stop is None:
        outcome = "and that is its last finite value"
    else:
        outcome = (
            f"and was back at {wording.number(loss.value[tallest.stop])} by {wording.place(loss.point(tallest.stop))}"
        )
    last = found[-1].stop
    yield Finding(
        severity="warning",
        summary=wording.sentence(
            f"{wording.metric(loss)} spiked from {wording.number(tallest.base)} to "
            f"{wording.number(loss.value[tallest.peak])} "
            f"at {wording.place(loss.point(tallest.peak))}{others}, {outcome}"
        ),
        moments=tuple(
            Moment(f"{wording.metric(loss)} spikes to {wording.number(loss.value[e.peak])}", loss.point(e.peak))
            for e in shown
        ),
        onset=loss.point(first.start),
        until=None if last is None else loss.point(last),
        last_good=loss.point(first.start - 1) if first.start else None,
    )


def advise(finding: Finding, context: Context) -> Iterator[Advice]:
    yield from tips.resume_before_trouble(finding, context)
    yield tips.inspect_data(finding)
    yield tips.clip(context)


RULE = Rule(
    "loss-spike",
    __doc__,
    check,
    thresholds=THRESHOLDS,
    kind=Kind.NUMERIC,
    checked={Role.LOSS: "spikes"},
    can_come_from_data=True,
    advise=advise,
)
