"""The model is frozen.

## What it detects
A loss that is exactly 0 or drops to it; gradients that are all 0; a rate of 0 throughout; a training or validation loss
that is the same at every reading; or a quiet one that has not moved since step 0.

## Why it matters
Nothing blows up, so the run uses its whole budget.

## When it is wrong
A plateau after progress is convergence and is not reported. Nor are noisy flat losses (diffusion, GANs, RL) or
resumed runs, or a start that may be warm-up. Fine-tuning at a tiny rate can be truly flat.

## What to try
Check the rate, that the optimizer holds the model's parameters, and that the labels are not all masked.
"""

from collections.abc import Iterator
from enum import Enum, auto

import numpy as np

from logdoctor.model import wording
from logdoctor.model.findings import Advice, Finding, Limits, Moment, Threshold
from logdoctor.model.timeline import Attempt, Series
from logdoctor.model.vocabulary import Average, Role
from logdoctor.rules.common.levels import bounded, is_a_game, judged_loss, median, noise, tail_start
from logdoctor.rules.common.rule import Rule
from logdoctor.rules.common.tips import Context

THRESHOLDS = {
    "readings": Threshold(5, "Exact zeros in a row. One or two can be an empty batch."),
    "flat_readings": Threshold(
        20, "Before a flat loss counts, over at least 200 steps or 5 epochs: warm-up can be that slow."
    ),
    "flat": Threshold(0.005, "Relative change from the first to the last quarter that still counts as none."),
    "warm_up": Threshold(
        0.02, "Share of a planned run that may be flat, where no rate shows whether it is warming up."
    ),
}


class _Clue(Enum):
    ZERO_LOSS = auto()
    RATE_ZERO = auto()


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    loss = judged_loss(attempt)
    if loss is None or loss.role is not Role.LOSS or len(loss) < 3 or is_a_game(attempt):
        return
    norms = [norm.finite for norm in attempt.with_role(Role.GRAD_NORM)]
    zero_from = tail_start(loss.value == 0)
    # Zeros in both the loss and the norm are no accident, so fewer will do.
    needed = int(min(limits["readings"], 3) if norms and zero_from < len(loss) else limits["readings"])
    no_gradient = bool(norms) and all(len(norm) >= needed and not norm.value[-needed:].any() for norm in norms)
    is_sudden = not zero_from or median(loss.value[max(zero_from - 5, 0) : zero_from]) > 0.01
    if len(loss) - zero_from >= needed and (no_gradient or not norms) and is_sudden:
        how = (
            f"dropped to exactly 0 at {wording.place(loss.point(zero_from))}"
            if zero_from
            else "is exactly 0 throughout"
        )
        yield _frozen(loss, zero_from, f"{how}{', with a grad norm of 0' if no_gradient else ''}", _Clue.ZERO_LOSS)
        return

    spans_a_while = loss.step[-1] - loss.step[0] >= 200 or loss.epoch[-1] - loss.epoch[0] >= 4
    if len(loss) >= limits["readings"] and spans_a_while and not np.ptp(loss.value) and abs(loss.value[0]) > 0.1:
        yield _frozen(loss, 0, f"is {loss.value[0]:.6g} at every reading")
        return

    if validation := _unchanged_validation(attempt, loss):
        what = f"is {validation.value[0]:.7g} at all {len(validation)} evaluations"
        rates = attempt.with_role(Role.LR)
        yield _frozen(validation, 0, what, *[_Clue.RATE_ZERO] * (bool(rates) and not rates[0].value.any()))
        return

    rates = attempt.with_role(Role.LR)
    start = max(loss.count_before(norms[0].point(tail_start(norms[0].value == 0))), 0) if no_gradient else 0
    values = bounded(loss.value[start:])
    quarter = len(values) // 4
    if quarter < 2:
        return
    early, late, scatter = median(values[:quarter]), median(values[-quarter:]), noise(values)
    chance = 4 * scatter / quarter**0.5
    is_flat = abs(early - late) <= max(limits["flat"] * abs(early), chance)
    if not is_flat or (start and abs(late) < 0.01):
        return
    stays = f"stays at {wording.number(late)}"
    is_long = len(values) >= limits["flat_readings"] and not loss.step[-1] - loss.step[0] < 200
    # While a scaler searches, the rate is 0 too, but then the norms are not real.
    has_gradients = any((norm.value > 0).sum() >= 10 and len(np.unique(norm.value[:50])) >= 10 for norm in norms)
    if no_gradient:
        yield _frozen(loss, start, f"{stays} and the grad norm is exactly 0")
    elif (
        rates
        and not any(rate.value.any() for rate in rates)
        and (is_long or has_gradients or attempt.ending.kind == "finished")
    ):
        yield _frozen(loss, 0, f"{stays} and the learning rate is 0 throughout", _Clue.RATE_ZERO)
    elif (
        attempt.from_scratch
        and (is_long or loss.epoch[-1] - loss.epoch[0] >= 5)
        and not _may_be_warming_up(attempt, loss, limits["warm_up"])
    ):
        opening = median(values[: max(len(values) // 50, 1)]) - late
        never_moved = max(abs(opening), values[0] - late) <= max(4 * scatter, 2 * limits["flat"] * abs(late))
        # A low, noisy loss that stays flat is what fine-tuning a diffusion model looks like.
        noisiest = 0.25 if abs(late) >= 0.5 else 0 if loss.average is Average.RUNNING else 0.05
        is_clear = chance <= 0.08 * abs(late) and scatter <= noisiest * abs(late)
        if never_moved and is_clear and not _validation_moves(attempt):
            yield _frozen(loss, 0, f"{stays} from the first reading to the last")


def _unchanged_validation(attempt: Attempt, loss: Series) -> Series | None:
    """The same to the last of many digits, with training in between. A line may also just repeat the latest one."""
    for series in attempt.with_role(Role.VAL_LOSS):
        values = series.value
        if len(values) < 3 or np.ptp(values) != 0 or not len(f"{values[0]:.7g}".strip("-0.").replace(".", "")) >= 4:
            continue
        apart = np.diff(np.searchsorted(loss.position, series.position))
        if (apart >= 2).all() or (np.diff(series.epoch) >= 1).all():
            return series
    return None


def _may_be_warming_up(attempt: Attempt, loss: Series, share: float) -> bool:
    if rates := [rate for rate in attempt.with_role(Role.LR) if rate.value.any()]:
        return any(rate.value[-1] > rate.value[len(rate) // 2] for rate in rates)
    total = attempt.track.total if attempt.track else None
    return bool(total and loss.step[-1] < share * total)


def _validation_moves(attempt: Attempt) -> bool:
    changes = [
        np.ptp(bounded(s.finite.value)) > 0.02 * abs(s.finite.value[0])
        for s in attempt.with_role(Role.VAL_LOSS)
        if len(s.finite)
    ]
    return any(changes)


def _frozen(loss: Series, start: int, what: str, *traits: _Clue) -> Finding:
    return Finding(
        severity="warning",
        summary=wording.sentence(f"the model is not learning: {wording.metric(loss)} {what}"),
        moments=(Moment("from here on", loss.point(start)), Moment("the last reading", loss.point(-1))),
        onset=loss.point(start),
        last_good=loss.point(start - 1) if start else None,
        traits=frozenset(traits),
    )


def advise(finding: Finding, context: Context) -> Iterator[Advice]:
    if _Clue.ZERO_LOSS in finding.traits:
        yield Advice(
            "check-labels",
            "Check that the labels are not all masked or truncated away, and that there is more than one class.",
        )
    elif _Clue.RATE_ZERO in finding.traits:
        yield Advice(
            "fix-schedule", f"Set a learning rate above 0{context.option('lr')}, and check the schedule's length."
        )
    else:
        yield Advice(
            "check-optimizer",
            "Check that the optimizer holds the model's parameters, that they require grad, and that step() is called.",
        )
        yield Advice(
            "overfit-one-batch",
            "Train on a single batch: if its loss does not fall either, the fault is in the code or the rate.",
        )


RULE = Rule("not-learning", __doc__, check, thresholds=THRESHOLDS, checked={Role.LOSS: "standstill"}, advise=advise)
