"""The loss scale falls and does not recover, so every update is skipped.

## What it detects
A scale that is below 1 and still falling, that overflows again and again at its floor, or that slides unbroken to
single digits in mid-run; and crashes that prove it, such as apex's ZeroDivisionError. If the log shows only the tail,
the onset is dated by counting halvings: from 65536, it takes 1,091 to reach 0.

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

import numpy as np

from logdoctor import wording
from logdoctor.findings import Finding, Limits, Moment, Threshold, Trait
from logdoctor.parsing.vocabulary import Cause, Role
from logdoctor.rules._levels import runs, tail_start
from logdoctor.rules._scales import HIGHEST_START, USUAL_START, ZERO, History, exponent, histories
from logdoctor.timeline.model import Attempt, Failure, Point

THRESHOLDS = {
    "halvings": Threshold(
        6, "In a row, in mid-run and down to single digits. A good run had seven in a row, but stayed at 256."
    ),
    "hopeless_scale": Threshold(1 / 64, "Below this, even a slow decline counts. A good run trained at 0.0625."),
    "skipped_steps": Threshold(50, "In a row, where no scale is shown. A search from 2^32 takes about 20."),
}
_STARTUP_STEPS = 50
_RECIPROCAL_OVERFLOWS = -128


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    cause = attempt.ending.cause
    proof = cause if cause and cause.cause in (Cause.SCALE_ZERO, Cause.SCALE_FLOOR) else None
    found = list(histories(attempt))
    falls = [(history, *fall) for history in found if (fall := _fall(attempt, history, limits, proof is not None))]
    if falls:
        falls.sort(
            key=lambda fall: (fall[2] < len(fall[0].scale), np.nan_to_num(fall[0].scale[fall[2] - 1], nan=np.inf))
        )
        finding = _collapse(attempt, *falls[0], others=[fall[0] for fall in falls[1:]], limits=limits)
        yield replace(finding, severity="error", until=None, is_ending=True) if proof else finding
    elif proof:
        yield _from_the_crash(attempt, proof)
    elif attempt.skips:
        yield _routine(attempt)


def _goes_on(attempt: Attempt, history: History) -> bool:
    """Whether good steps follow the last entry."""
    after = len(attempt.track or ()) - int(history.readings_before[-1])
    return history.announced and after > 3


def _fall(attempt: Attempt, history: History, limits: Limits, proved: bool) -> tuple[int, int] | None:
    """The range of entries that make the collapse."""
    scale, length = history.scale, len(history.scale)
    streak = max(tail_start(history.joined) - 1, 0)
    if not _goes_on(attempt, history) or scale[-1] < limits["hopeless_scale"]:
        decline = tail_start(np.diff(scale) <= 0) if history.announced else streak
        fell = exponent(scale[decline]) - exponent(scale[-1]) if not np.isnan(scale[[decline, -1]]).any() else 0
        is_nan = attempt.loss is not None and len(attempt.loss) > 0 and not np.isfinite(attempt.loss.value[-1])
        is_hopeless = scale[-1] < limits["hopeless_scale"] and (history.announced or scale.max() > scale[-1] or is_nan)
        if is_hopeless or (scale[-1] < 1 and fell >= 3) or history.at_floor[-1] or (proved and history.announced):
            return (
                streak
                if length - streak >= 3 or history.at_floor[-1] or decline == streak
                else max(decline, length - 20)
            ), length
        if np.isnan(scale[-1]) and history.count[streak:].sum() >= limits["skipped_steps"]:
            return streak, length
        if not history.announced and scale[-1] <= 1 and scale.max() >= 128 and _is_broken(attempt):
            return max(tail_start(np.diff(scale) <= 0), tail_start(scale <= 1) - 3, 0), length
    for start, stop in reversed(runs(history.joined)):
        start -= 1
        if (
            scale[stop - 1] < 10
            and exponent(scale[start]) - exponent(scale[stop - 1]) + history.announced >= limits["halvings"]
        ):
            if _is_mid_run(attempt, history, start) or scale[stop - 1] < limits["hopeless_scale"] ** 2:
                return start, stop
    return None


def _is_broken(attempt: Attempt) -> bool:
    lasts = [series.value[-1] for role in (Role.LOSS, Role.GRAD_NORM) for series in attempt.with_role(role)]
    return not np.isfinite(lasts).all()


def _is_mid_run(attempt: Attempt, history: History, start: int) -> bool:
    first, step = attempt.first, history.step[start]
    if first is None or not history.readings_before[start]:
        return False
    if first.step is None or np.isnan(step):
        return bool(history.readings_before[start] >= 20)
    return bool(step - (first.step if attempt.started or attempt.from_scratch else 0) >= _STARTUP_STEPS)


def _collapse(
    attempt: Attempt, history: History, start: int, stop: int, others: Sequence[History], limits: Limits
) -> Finding:
    # A printed scale is still good at the reading where the fall starts.
    first = start if history.announced or start + 1 >= stop or history.scale[start] <= 1 else start + 1
    end_scale, shown, last = float(history.scale[stop - 1]), history.point(first), history.point(stop - 1)
    lasts = stop == len(history.scale) and not _goes_on(attempt, history)
    halvings = USUAL_START - exponent(history.scale[first]) if not np.isnan(history.scale[first]) else 0
    is_tail = history.announced and halvings > 30 and first == 0
    onset, earliest, moments, unknowns = shown, None, [], []
    reached = (
        "stuck at its floor"
        if history.at_floor[stop - 1]
        else f"{'collapsed' if end_scale <= 1 else 'slid'} to {wording.number(end_scale)}"
    )
    summary = f"The loss scale {'was ' if history.at_floor[stop - 1] else ''}{reached}"
    if np.isnan(end_scale):
        summary = f"The loss scaler skipped {wording.count(history.count[start:stop].sum(), 'step')} in a row"
    summary += _loss_meanwhile(attempt)
    if is_tail:
        onset, earliest = _estimate(shown, halvings)
        unit = "steps" if shown.step is not None else "skipped updates"
        summary += f". It began about {round(halvings - 1, -1):,} {unit} before this excerpt"
        moments.append(
            Moment(
                f"overflows begin (estimate: {halvings:,} halvings from 65536 reach the first scale shown)",
                None,
                onset.step,
            )
        )
        unknowns.append(_where_to_look(earliest))
    else:
        summary += (
            f", with overflows from {wording.place(shown)} on"
            if history.announced
            else f", falling by {wording.place(shown)}"
        )
    scaler = "the scale" if history.scaler is None or len(attempt.skips) < 2 else f"scaler {history.scaler}"
    if first < stop - 1:
        moments.append(
            Moment(
                f"{scaler} is {wording.number(history.scale[first])}"
                if is_tail or not history.announced
                else "overflows begin",
                shown,
            )
        )
    moments.append(
        Moment(
            "a step is skipped" if np.isnan(end_scale) else f"{scaler} reaches {wording.number(end_scale)}",
            last,
        )
    )
    moments += [
        Moment(f"scaler {other.scaler} is down to {wording.number(other.scale[-1])}", other.point(-1))
        for other in others
        if other.scaler is not None
    ]
    is_unbroken = bool(history.joined[first + 1 : stop].all()) and (
        history.count[first:stop].sum() >= 3 or history.at_floor[stop - 1]
    )
    is_fatal = lasts and (
        end_scale < limits["hopeless_scale"] ** 2 or ((is_unbroken or _is_broken(attempt)) and not end_scale > 1)
    )
    before = int(history.readings_before[first]) - 1
    recovered = attempt.track and not lasts and int(history.readings_before[stop - 1]) < len(attempt.track)
    return Finding(
        severity="error" if is_fatal else "warning",
        summary=summary + ("; training then went on." if recovered else "."),
        moments=tuple(moments),
        onset=onset,
        onset_estimated=is_tail and onset.step is not None,
        until=attempt.track.point(int(history.readings_before[stop - 1])) if attempt.track and recovered else None,
        last_good=attempt.track.point(before) if attempt.track and before >= 0 and not is_tail else None,
        earliest_step=earliest,
        details=tuple(_details(attempt, end_scale, bool(others), is_fatal)),
        unknowns=(*unknowns, *_unknown_values(attempt)),
        traits=_traits(attempt),
    )


def _estimate(shown: Point, halvings: int) -> tuple[Point, int | None]:
    if shown.step is None:
        return shown._replace(epoch=None, batch=None), None
    step = shown.step - halvings + 1
    return Point(shown.source, shown.position, max(step, 0)), max(step - (HIGHEST_START - USUAL_START), 0)


def _where_to_look(earliest: int | None) -> str:
    lines = (
        "the first overflows" if earliest is None else f"the lines from step {max(earliest - 100, 0) // 100 * 100} on"
    )
    return f"The true onset, which is earlier if the decline was ever interrupted. Include {lines}."


def _has_finite_loss(attempt: Attempt) -> bool:
    return attempt.loss is not None and len(attempt.loss) > 0 and bool(np.isfinite(attempt.loss.value[-1]))


def _loss_meanwhile(attempt: Attempt) -> str:
    if not attempt.loss:
        return ""
    return " while the loss stayed finite" if _has_finite_loss(attempt) else " while the loss was NaN"


def _traits(attempt: Attempt) -> frozenset[Trait]:
    return frozenset({Trait.SKIPPED, Trait.FINITE_LOSS} if _has_finite_loss(attempt) else {Trait.SKIPPED})


def _details(attempt: Attempt, scale: float, several: bool, is_fatal: bool) -> Iterator[str]:
    if several:
        yield "More than one scaler fell, which suggests a non-finite value that their losses share."
    if len(attempt.skips) > 1:
        yield "Halvings count backward passes, and a trainer may make several in one iteration."
    if not is_fatal:
        return
    if _has_finite_loss(attempt):
        yield "The forward pass was finite and the backward pass was not, at any scale, so the weights stood still."
        if scale == 0 and attempt.ending.cause and attempt.ending.cause.cause is Cause.SCALE_ZERO:
            yield f"At least the last {_RECIPROCAL_OVERFLOWS - ZERO} steps were all skipped: an update at such a scale would have made the loss NaN."
    elif scale < 1:
        yield "At a scale this small, scaling is not the cause: the NaN comes from the model or the data."


def _unknown_values(attempt: Attempt) -> Iterator[str]:
    missing = [
        name
        for name, role in (("the loss", Role.LOSS), ("the grad norm", Role.GRAD_NORM))
        if not attempt.with_role(role)
    ]
    if missing and (not attempt.loss or _has_finite_loss(attempt)):
        yield wording.sentence(
            f"{wording.listed(missing)}, which would show what broke first. Log {'them' if missing[1:] else 'it'} next time"
        )


def _from_the_crash(attempt: Attempt, proof: Failure) -> Finding:
    """The step before the crash took the scale to 0."""
    point, halvings = proof.point, USUAL_START - ZERO
    finding = Finding(
        severity="error",
        summary=wording.sentence(
            f"The loss scale collapsed{'' if point.step is None else f' by step {point.step}'}: {proof.explanation}"
        ),
        moments=(),
        onset=point,
        unknowns=tuple(_unknown_values(attempt)),
        traits=_traits(attempt),
        is_ending=True,
    )
    if proof.cause is not Cause.SCALE_ZERO:
        return finding
    has_begun = attempt.track is not None and bool(attempt.track.value.any())
    onset, earliest = _estimate(point._replace(step=None if point.step is None else point.step - has_begun), halvings)
    when = (
        f"about {halvings:,} skipped updates before the crash"
        if onset.step is None
        else f"near step {onset.step}, about {halvings:,} skipped steps before the crash"
    )
    return replace(
        finding,
        summary=f"The loss scale collapsed to 0{_loss_meanwhile(attempt)}. It began {when}.",
        moments=(
            Moment(f"overflows begin (estimate: {halvings:,} halvings take 65536 to 0)", None, onset.step),
            *(
                [Moment("the loss is still finite", attempt.loss.point(-1))]
                if attempt.loss and _has_finite_loss(attempt)
                else ()
            ),
        ),
        onset=onset,
        onset_estimated=onset.step is not None,
        earliest_step=earliest,
        details=(
            "No overflow line is shown, but only a scale of 0 gives this error."
            + ("" if onset.step is None else f" The scale was below 1 by step {onset.step + USUAL_START} for certain."),
            *_details(attempt, 0, False, True),
        ),
        unknowns=(_where_to_look(earliest), *finding.unknowns),
    )


def _routine(attempt: Attempt) -> Finding:
    skips = attempt.skips[0]
    total = sum(float(each.count.sum()) for each in attempt.skips)
    scale = "" if np.isnan(skips.scale[-1]) else f", last at {wording.number(skips.scale[-1])}"
    return Finding(
        severity="info",
        summary=f"{wording.count(total, 'overflow')}{scale}: normal. A loss scaler finds and keeps its scale by skipping a step now and then.",
        moments=(Moment("the first overflow", skips.point(0)),),
    )
