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
_FEWEST_READINGS = 3
_RECENT_READINGS = 5
_WARM_UP_STEPS, _WARM_UP_EPOCHS = 200, 5
_SIGMAS = 4
_CONVERGED_LOSS = 0.01
"""From this low, a loss or its gradient reaches 0 by learning."""
_ROUNDED_LOSS, _FEWEST_DIGITS = 0.1, 4
"""A smaller loss, or one with fewer digits, can repeat by rounding."""
_REAL_NORMS, _OPENING_NORMS = 10, 50
"""So many different norms, among the first so many, are no placeholders."""
_OPENING_PARTS = 50
"""A loss opens with the first of this many parts."""
_LARGEST_HIDDEN_GAIN = 0.08
"""If noise could hide a gain of more than this share, the loss is not known to be flat."""
_LOW_LOSS, _MOST_SCATTER, _MOST_SCATTER_IF_LOW = 0.5, 0.25, 0.05
"""A low, noisy loss that stays flat is what fine-tuning a diffusion model looks like."""
_VALIDATION_CHANGE = 0.02


class _Clue(Enum):
    ZERO_LOSS = auto()
    RATE_ZERO = auto()


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    loss = judged_loss(attempt)
    if loss is None or loss.role is not Role.LOSS or len(loss) < _FEWEST_READINGS or is_a_game(attempt):
        return
    for detect in (_zero_loss, _constant_loss, _unchanged_validation, _flat_loss):
        if finding := detect(attempt, loss, limits):
            yield finding
            return


def _zeros_needed(attempt: Attempt, loss: Series, limits: Limits) -> int:
    """Returns how many zeros in a row count. Zeros in both the loss and the norm are no accident, so fewer do."""
    in_both = attempt.with_role(Role.GRAD_NORM) and loss.value[-1] == 0
    return int(min(limits["readings"], _FEWEST_READINGS) if in_both else limits["readings"])


def _has_no_gradient(attempt: Attempt, loss: Series, limits: Limits) -> bool:
    norms, needed = [norm.finite for norm in attempt.with_role(Role.GRAD_NORM)], _zeros_needed(attempt, loss, limits)
    return bool(norms) and all(len(norm) >= needed and not norm.value[-needed:].any() for norm in norms)


def _zero_loss(attempt: Attempt, loss: Series, limits: Limits) -> Finding | None:
    start, no_gradient = tail_start(loss.value == 0), _has_no_gradient(attempt, loss, limits)
    has_gradient = attempt.with_role(Role.GRAD_NORM) and not no_gradient
    has_converged = start and median(loss.value[:start][-_RECENT_READINGS:]) <= _CONVERGED_LOSS
    if len(loss) - start < _zeros_needed(attempt, loss, limits) or has_gradient or has_converged:
        return None
    how = f"dropped to exactly 0 at {wording.place(loss.point(start))}" if start else "is exactly 0 throughout"
    return _frozen(loss, start, how + (", with a grad norm of 0" if no_gradient else ""), _Clue.ZERO_LOSS)


def _constant_loss(attempt: Attempt, loss: Series, limits: Limits) -> Finding | None:
    is_long = loss.step[-1] - loss.step[0] >= _WARM_UP_STEPS or loss.epoch[-1] - loss.epoch[0] + 1 >= _WARM_UP_EPOCHS
    if len(loss) >= limits["readings"] and is_long and not np.ptp(loss.value) and abs(loss.value[0]) > _ROUNDED_LOSS:
        return _frozen(loss, 0, f"is {loss.value[0]:.6g} at every reading")
    return None


def _unchanged_validation(attempt: Attempt, loss: Series, limits: Limits) -> Finding | None:
    """Finds a validation loss that is the same to many digits, with training in between, so not merely reprinted."""
    rates = attempt.with_role(Role.LR)
    clues = [_Clue.RATE_ZERO] if rates and not rates[0].value.any() else []
    for series in attempt.with_role(Role.VAL_LOSS):
        printed = f"{series.value[0]:.7g}"
        digits = len(printed.strip("-0.").replace(".", ""))
        if len(series) < _FEWEST_READINGS or np.ptp(series.value) != 0 or digits < _FEWEST_DIGITS:
            continue
        readings_between = np.diff(np.searchsorted(loss.position, series.position))
        if (readings_between >= 2).all() or (np.diff(series.epoch) >= 1).all():
            return _frozen(series, 0, f"is {printed} at all {len(series)} evaluations", *clues)
    return None


def _flat_loss(attempt: Attempt, loss: Series, limits: Limits) -> Finding | None:
    """Finds a loss that is level from its first quarter to its last, where something shows that it should not be."""
    no_gradient, start = _has_no_gradient(attempt, loss, limits), 0
    if no_gradient:
        norm = attempt.with_role(Role.GRAD_NORM)[0].finite
        start = loss.count_before(norm.point(tail_start(norm.value == 0)))
    values = bounded(loss.value[start:])
    quarter = len(values) // 4
    if quarter < 2:
        return None
    early, late, chance = median(values[:quarter]), median(values[-quarter:]), _SIGMAS * noise(values) / quarter**0.5
    if abs(early - late) > max(limits["flat"] * abs(early), chance) or (start and abs(late) < _CONVERGED_LOSS):
        return None
    stays = f"stays at {wording.number(late)}"
    is_long = len(values) >= limits["flat_readings"] and not loss.step[-1] - loss.step[0] < _WARM_UP_STEPS
    if no_gradient:
        return _frozen(loss, start, f"{stays} and the grad norm is exactly 0")
    if _has_no_rate(attempt, is_long):
        return _frozen(loss, 0, f"{stays} and the learning rate is 0 throughout", _Clue.RATE_ZERO)
    had_time = is_long or loss.epoch[-1] - loss.epoch[0] >= _WARM_UP_EPOCHS
    if not attempt.from_scratch or not had_time or _may_be_warming_up(attempt, loss, limits["warm_up"]):
        return None
    is_level = chance <= _LARGEST_HIDDEN_GAIN * abs(late) and _never_moved(loss, late, limits)
    is_frozen = is_level and not _validation_moves(attempt)
    return _frozen(loss, 0, f"{stays} from the first reading to the last") if is_frozen else None


def _has_no_rate(attempt: Attempt, is_long: bool) -> bool:
    """Whether the rate is 0 throughout. It also is while a scaler searches, but that is brief and has no real norms."""
    rates = attempt.with_role(Role.LR)
    if not rates or any(rate.value.any() for rate in rates):
        return False
    norms = [norm.finite.value for norm in attempt.with_role(Role.GRAD_NORM)]
    has_gradients = any(min((norm > 0).sum(), len(np.unique(norm[:_OPENING_NORMS]))) >= _REAL_NORMS for norm in norms)
    return is_long or has_gradients or attempt.ending.kind == "finished"


def _never_moved(loss: Series, level: float, limits: Limits) -> bool:
    """Whether the loss opened at the level where it ends, and is quiet enough for that to mean something."""
    values, scatter = bounded(loss.value), noise(bounded(loss.value))
    opening = median(values[: max(len(values) // _OPENING_PARTS, 1)])
    if max(abs(opening - level), values[0] - level) > max(_SIGMAS * scatter, 2 * limits["flat"] * abs(level)):
        return False
    if abs(level) >= _LOW_LOSS:
        return scatter <= _MOST_SCATTER * abs(level)
    return scatter <= (0 if loss.average is Average.RUNNING else _MOST_SCATTER_IF_LOW * abs(level))


def _may_be_warming_up(attempt: Attempt, loss: Series, share: float) -> bool:
    if rates := [rate for rate in attempt.with_role(Role.LR) if rate.value.any()]:
        return any(rate.value[-1] > rate.value[len(rate) // 2] for rate in rates)
    total = attempt.track.total if attempt.track else None
    return bool(total and loss.step[-1] < share * total)


def _validation_moves(attempt: Attempt) -> bool:
    losses = [bounded(series.finite.value) for series in attempt.with_role(Role.VAL_LOSS) if series.finite]
    return any(np.ptp(values) > _VALIDATION_CHANGE * abs(values[0]) for values in losses)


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
