"""A finite grad norm stays or ends orders of magnitude above its own level, or is absurd from the start.

## What it detects
Three readings in a row far above the lowest level that the norm had held; two at ten times that, or at the end; the
very last one at a hundred times that, or just before a NaN; or readings that no sound model gives.

## Why it matters
Clipping limits the size of such an update, not its wrong direction. It is the usual road to a NaN.

## When it is wrong
Norms are printed before clipping, so values above the clip threshold are normal. A norm taken before unscaling is
inflated by the loss scale. A norm that grows slowly while the loss improves is not reported.

## What to try
Lower the learning rate or warm up for longer, and clip. If it is huge from step 0, check initialisation and labels.
"""

from collections.abc import Iterator

import numpy as np

from logdoctor.model import wording
from logdoctor.model.findings import Advice, Finding, Kind, Limits, Moment, Threshold, Trait
from logdoctor.model.timeline import Attempt, Series
from logdoctor.model.vocabulary import Role
from logdoctor.rules.common import tips
from logdoctor.rules.common.levels import blocks_of, bounded, judged_loss, median, runs, tail_start, was_rate_rising
from logdoctor.rules.common.rule import Rule
from logdoctor.rules.common.tips import Context

THRESHOLDS = {
    "factor": Threshold(
        100,
        "In good runs single norms reached 5,000 times the level, but none stayed above 10 times for three readings.",
    ),
    "absurd": Threshold(
        1e8,
        "With no calm level to compare with; a hundredth of it beside a loss under 100. A norm inflated "
        "by a scale of 65536 stays below this.",
    ),
    "smallest": Threshold(50, "A norm that climbs from almost 0 to less than this is only waking up."),
}


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    found = [finding for norm in attempt.with_role(Role.GRAD_NORM) if (finding := _explosion(attempt, norm, limits))]
    if found:
        yield min(found, key=lambda finding: (finding.severity != "error", finding.onset))


def _explosion(attempt: Attempt, printed: Series, limits: Limits) -> Finding | None:
    norm = printed.finite
    norm = norm if (norm.value > 0).all() else norm.take(norm.value > 0)
    if not len(norm):
        return None
    values = bounded(norm.value)
    absurd = _absurd_size(attempt, limits["absurd"])
    if values[:3].min() >= absurd:
        return _absurd(attempt, norm, absurd)
    if values.max() < max(limits["smallest"], limits["factor"] * values.min()):
        return None
    blocks = blocks_of(values, int(np.clip(len(values) // 60, 1, 25)))
    base = blocks.per_reading(blocks.best)
    ratio = values / np.maximum(base, 1e-100)
    high = (
        (ratio >= limits["factor"])
        & (values >= limits["smallest"])
        & ((values >= 10 * median(values[:5])) | (ratio >= 1e4))
    )
    ends_in_nan = not np.isfinite(printed.value[-1])
    stretches = [
        (start, stop)
        for start, stop in runs(high)
        if stop - start >= 3
        or (stop - start == 2 and ratio[start:stop].min() >= 10 * limits["factor"])
        or (stop == len(values) and (ends_in_nan or stop - start == 2 or ratio[-1] >= 100 * limits["factor"]))
    ]
    if not stretches:
        return None
    start = max(tail_start(ratio[: stretches[0][0]] >= 10), 1)
    settled = stretches[-1][1] + int(np.argmax(np.append(ratio[stretches[-1][1] :] < 10, True)))
    lasts = settled == len(values) or (median(ratio[-5:]) >= limits["factor"] and ratio[-1] >= 10)
    peak = start + int(np.argmax(values[start:]))
    if ratio[peak] < 1e4 and stretches[0][0] - start > 50 and _loss_improved(attempt, norm, start):
        return None
    name, onset, rising = wording.metric(norm), norm.point(start), was_rate_rising(attempt, norm, start)
    moments = [Moment(f"{name} leaves its level of {wording.number(base[start])}", onset)]
    if peak > start:
        moments.append(Moment(f"{name} peaks at {wording.number(values[peak])}", norm.point(peak)))
    outcome = "" if lasts else f", and had settled by {wording.place(norm.point(settled))}"
    # Clipping can carry a run through huge norms, so only the loss makes this fatal.
    return Finding(
        severity="error" if lasts and not _loss_improved(attempt, norm, start) else "warning",
        summary=wording.sentence(
            f"{name} exploded at {wording.place(onset)}, from {wording.number(base[start])} to "
            f"{wording.number(values[peak])} at its peak{outcome}"
        ),
        moments=tuple(moments),
        onset=onset,
        until=None if lasts else norm.point(settled),
        last_good=norm.point(start - 1),
        details=("The learning rate was still rising when it began.",) if rising else (),
        traits=frozenset({Trait.RATE_RISING} if rising else ()),
    )


def _absurd_size(attempt: Attempt, absurd: float) -> float:
    """Less is absurd beside an ordinary loss, unless a loss scale may have inflated the norm."""
    loss = attempt.loss.finite.value[:3] if attempt.loss else ()
    return absurd / 100 if len(loss) and np.abs(loss).max() < 100 and not attempt.has_scaler else absurd


def _loss_improved(attempt: Attempt, norm: Series, start: int) -> bool:
    loss = judged_loss(attempt)
    before = loss.count_before(norm.point(start)) if loss else 0
    if not loss or not 0 < before <= len(loss) - 5:
        return False
    return median(bounded(loss.value[-5:])) < median(bounded(loss.value[max(before - 20, 0) : before]))


def _absurd(attempt: Attempt, norm: Series, absurd: float) -> Finding:
    lasts = bool(norm.value[-1] >= absurd)
    summary = f"{wording.metric(norm)} was already {wording.number(norm.value[0])} at {wording.place(norm.point(0))}"
    moments = [
        Moment(f"{wording.metric(norm)} is {wording.number(norm.value[0])} from the first reading", norm.point(0))
    ]
    settled = None if lasts else norm.point(tail_start(norm.value < absurd))
    if not lasts:
        summary += f", and fell to {wording.number(norm.value[-1])} by {wording.place(norm.point(-1))}"
        moments.append(Moment(f"{wording.metric(norm)} has fallen to {wording.number(norm.value[-1])}", norm.point(-1)))
    fresh = attempt.from_scratch
    return Finding(
        severity="error" if lasts else "warning",
        summary=wording.sentence(summary),
        moments=tuple(moments),
        onset=norm.point(0),
        until=settled,
        details=(
            "A norm this large from the start points to a badly initialised layer or loss term, or to bad labels.",
        )
        if fresh
        else (),
        traits=frozenset({Trait.AT_START} if fresh else ()),
    )


def advise(finding: Finding, context: Context) -> Iterator[Advice]:
    yield from tips.resume_before_trouble(finding, context)
    if Trait.AT_START in finding.traits:
        yield Advice(
            "check-initialisation",
            "Print each loss term at step 0 to find the huge one, then check its initialisation and its labels.",
        )
    yield tips.lower_rate(finding, context)
    yield tips.clip(context)


RULE = Rule(
    "grad-explosion",
    __doc__,
    check,
    thresholds=THRESHOLDS,
    kind=Kind.NUMERIC,
    checked={Role.GRAD_NORM: "explosions"},
    advise=advise,
)
