"""Finds a loss that stands still."""

import math

import numpy as np

from logdoctor.model import wording
from logdoctor.model.arrays import Floats
from logdoctor.model.findings import Finding, Limits
from logdoctor.model.timeline import Attempt, Series
from logdoctor.model.vocabulary import Average, PolicyMetric, Role
from logdoctor.rules.common.scores import has_improved, policy_metrics, scores
from logdoctor.rules.not_learning.finding import (
    FEWEST_READINGS,
    WARM_UP_EPOCHS,
    WARM_UP_STEPS,
    Suspect,
    finite_norms,
    frozen,
    may_be_warming_up,
    outlasts_warm_up,
)
from logdoctor.rules.not_learning.plateaus import (
    COMMON_CLASS_COUNTS,
    CONVERGED_LOSS,
    Plateau,
    classes_guessed,
    first_drop,
    leaps_to_zero,
    plateau_of,
    zeros_start,
)
from logdoctor.stats.robust import bounded, resolution

_ROUNDED_LOSS, _FEWEST_DIGITS = 0.1, 4
"""A smaller loss, or one with fewer digits, can repeat by rounding."""
_IDENTICAL_READINGS, _IDENTICAL_SHARE = 10, 0.2
"""So many equal readings, over this share of all steps so far, would have moved even a running mean."""
_REAL_NORMS, _OPENING_NORMS = 10, 50
"""So many different norms, among the first so many, are no placeholders."""
_LARGEST_HIDDEN_GAIN = 0.08
"""If noise could hide a gain of more than this share, the loss is not known to be flat."""
_LOW_LOSS, _MOST_SCATTER, _MOST_SCATTER_IF_LOW = 0.5, 0.25, 0.05
"""A low, noisy loss that stays flat is what fine-tuning a diffusion model looks like."""
_GUESSING_SCATTER, _NO_SCATTER = 0.01, 0.002
"""A model that ignores its input has much the same loss on every batch. The second is too even for coincidence."""
_SMALL_DROP, _ABRUPT_DROP = 1.25, 2
"""An untrained model starts within the first factor of chance. Fitting only the mean gains up to the second."""
_EARLY_SHARE, _AT_ONCE_SHARE = 0.1, 0.05
"""Shares of the readings within which a first drop is over: to a usual chance level, and to any other."""
_EXACT_CLASS_COUNTS = 50
"""Above this, neighbouring counts give nearly the same loss."""
_PROGRESS = 0.02
"""A loss that moves by more than this share is not frozen."""


def no_update(attempt: Attempt, loss: Series, limits: Limits) -> Finding | None:
    """Finds a grad norm or a rate of 0, which the loss confirms by standing still: either may be a placeholder."""
    norms = finite_norms(attempt)
    if norms and all(len(norm) - zeros_start(norm.value) >= limits["readings"] for norm in norms):
        dead = zeros_start(norms[0].value)
        start = loss.count_before(norms[0].point(dead))
        plateau = plateau_of(bounded(loss.value[start:]), limits["flat"])
        if plateau and (not dead or (abs(plateau.level) >= CONVERGED_LOSS and leaps_to_zero(norms[0].value[:dead]))):
            what = f"stays at {wording.number(plateau.level)} and the grad norm is 0"
            suspects = [Suspect.RATE_TOO_HIGH, Suspect.GRADIENT] if dead else [Suspect.GRADIENT]
            since = f" from {wording.place(loss.point(start))} on" if start else ""
            return frozen(loss, start, what + since, *suspects, detail=_as_a_guess(plateau))
    if _has_no_rate(attempt, loss, limits) and (plateau := plateau_of(bounded(loss.value), limits["flat"])):
        what = f"stays at {wording.number(plateau.level)} and the learning rate is 0 throughout"
        return frozen(loss, 0, what, Suspect.RATE_ZERO)
    return None


def _has_no_rate(attempt: Attempt, loss: Series, limits: Limits) -> bool:
    """Whether the rate is 0 throughout. It also is while a scaler searches, but that is brief and has no real norms."""
    rates = attempt.with_role(Role.LR)
    if not rates or any(rate.value.any() for rate in rates):
        return False
    norms = [norm.value for norm in finite_norms(attempt)]
    has_gradients = any(min((norm > 0).sum(), len(np.unique(norm[:_OPENING_NORMS]))) >= _REAL_NORMS for norm in norms)
    return has_gradients or attempt.ending.kind == "finished" or _is_long(loss, limits)


def _is_long(loss: Series, limits: Limits) -> bool:
    """Whether there are many readings, and their steps, if any, do not show them to be within a warm-up."""
    return len(loss) >= limits["flat_readings"] and not loss.step[-1] - loss.step[0] < WARM_UP_STEPS


def constant_loss(attempt: Attempt, loss: Series, limits: Limits) -> Finding | None:
    level = float(loss.value[0])
    if len(loss) < limits["readings"] or np.ptp(loss.value) or abs(level) <= _ROUNDED_LOSS:
        return None
    is_whole_run = attempt.from_scratch and attempt.ending.kind == "finished"
    is_telling = (
        len(loss) >= _IDENTICAL_READINGS
        and _digits(level) >= _FEWEST_DIGITS
        and classes_guessed(level) is not None
        and loss.step[-1] - loss.step[0] >= _IDENTICAL_SHARE * loss.step[-1]
        and not may_be_warming_up(attempt, loss, limits["warm_up"])
    )
    if not (outlasts_warm_up(loss) or is_whole_run or is_telling):
        return None
    guess = _as_a_guess(Plateau(level, 0, 0))
    return frozen(loss, 0, f"is {level:.6g} at every reading", Suspect.OPTIMIZER, detail=guess)


def _digits(value: float) -> int:
    """Returns how many significant digits the value was printed with, up to seven."""
    return len(f"{value:.7g}".strip("-0.").replace(".", ""))


def unchanged_validation(attempt: Attempt, loss: Series, limits: Limits) -> Finding | None:
    """Finds a validation loss that is the same to many digits, with training in between, so not merely reprinted."""
    rates = attempt.with_role(Role.LR)
    suspect = Suspect.RATE_ZERO if rates and not rates[0].value.any() else Suspect.OPTIMIZER
    for series in attempt.with_role(Role.VAL_LOSS):
        if len(series) < FEWEST_READINGS or np.ptp(series.value) != 0 or not _has_many_digits(series, loss, limits):
            continue
        readings_between = np.diff(np.searchsorted(loss.position, series.position))
        if (readings_between >= 2).all() or (np.diff(series.epoch) >= 1).all():
            what, guess = f"is {series.value[0]:.7g} at all {len(series)} evaluations", Plateau(series.value[0], 0, 0)
            return frozen(series, 0, what, suspect, detail=_as_a_guess(guess))
    return None


def _has_many_digits(validation: Series, loss: Series, limits: Limits) -> bool:
    """Whether a value is too exact to repeat by rounding. The training loss shows the zeros that 0.2000 has lost."""
    level, unit = abs(validation.value[0]), resolution(loss.value)
    is_printed_alike = len(validation) >= limits["readings"] and np.isin(validation.position, loss.position).all()
    return _digits(level) >= _FEWEST_DIGITS or bool(is_printed_alike and 0 < unit * 10 ** (_FEWEST_DIGITS - 1) <= level)


def flat_loss(attempt: Attempt, loss: Series, limits: Limits) -> Finding | None:
    """Finds a loss that is level from the start of training, or from a first drop that taught the model nothing."""
    values = bounded(loss.value)
    start = first_drop(values, limits["flat"])
    rest = loss.take(slice(start, None))
    plateau = plateau_of(values[start:], limits["flat"])
    # A loss that hardly scatters needs only half as many readings.
    is_plain = _is_quiet(plateau, _GUESSING_SCATTER) and 2 * len(rest) >= limits["flat_readings"]
    has_epochs = rest.epoch[-1] - rest.epoch[0] >= WARM_UP_EPOCHS
    had_time = _is_long(rest, limits) or has_epochs or (is_plain and outlasts_warm_up(rest))
    if not plateau or not attempt.from_scratch or not had_time or may_be_warming_up(attempt, loss, limits["warm_up"]):
        return None
    if plateau.hidden_change > _LARGEST_HIDDEN_GAIN * abs(plateau.level) or _shows_progress(attempt, rest):
        return None
    stays, guess = f"stays at {wording.number(plateau.level)}", _as_a_guess(plateau)
    if not start and _is_quiet(plateau, _most_scatter(loss, plateau.level)):
        return frozen(loss, 0, f"{stays} from the first reading to the last", Suspect.OPTIMIZER, detail=guess)
    if start and _is_no_convergence(plateau, values, start):
        what = f"went from {wording.number(values[0])} to {wording.number(plateau.level)} by "
        what += f"{wording.place(loss.point(start))} and has not moved since"
        return frozen(loss, start, what, Suspect.RATE_TOO_HIGH, Suspect.OPTIMIZER, detail=guess)
    return None


def _is_quiet(plateau: Plateau | None, share: float) -> bool:
    return plateau is not None and plateau.scatter <= share * abs(plateau.level)


def _most_scatter(loss: Series, level: float) -> float:
    """Returns the scatter, as a share of the level, up to which a loss that never moved means something."""
    if abs(level) >= _LOW_LOSS:
        return _MOST_SCATTER
    return 0 if loss.average is Average.RUNNING else _MOST_SCATTER_IF_LOW


def _is_no_convergence(plateau: Plateau, values: Floats, start: int) -> bool:
    """Whether a plateau after a first drop is that of a guess, or came too abruptly and too high to be learnt."""
    classes, first = classes_guessed(plateau.level), float(values[0])
    if classes in COMMON_CLASS_COUNTS:
        # A long, deep fall that happens to end at such a level is convergence.
        is_first_drop = first <= _SMALL_DROP * plateau.level or start <= _EARLY_SHARE * len(values)
        return is_first_drop and _is_quiet(plateau, _GUESSING_SCATTER)
    # A loss that began at chance and ends below it has learnt something.
    beats_chance = classes_guessed(first) in COMMON_CLASS_COUNTS and plateau.level < first
    if beats_chance or start > _AT_ONCE_SHARE * len(values) or not _is_quiet(plateau, _NO_SCATTER):
        return False
    if classes and first <= _SMALL_DROP * plateau.level:
        return True
    return start == 1 and 0 < first <= _ABRUPT_DROP * plateau.level


def _shows_progress(attempt: Attempt, loss: Series) -> bool:
    """Whether a score has improved, or a validation loss has moved beside these readings of the loss."""
    validations = [series.finite for series in attempt.with_role(Role.VAL_LOSS)]
    later = [bounded(series.value[series.count_before(loss.point(0)) :]) for series in validations]
    moves = any(np.ptp(values) > _PROGRESS * abs(values[0]) for values in later if len(values))
    return moves or any(map(has_improved, [*scores(attempt), *policy_metrics(attempt, PolicyMetric.MARGIN)]))


def _as_a_guess(plateau: Plateau) -> str:
    """Returns a sentence on what the level means, if it is that of a blind guess."""
    classes = classes_guessed(plateau.level)
    if classes is None or not _is_quiet(plateau, _GUESSING_SCATTER):
        return ""
    is_exact = classes in COMMON_CLASS_COUNTS or classes <= _EXACT_CLASS_COUNTS
    count = f"{classes:,}" if is_exact else f"{float(f'{math.exp(plateau.level):.3g}'):,.0f}"
    return (
        f"That is {'' if is_exact else 'about '}ln {count}, the cross-entropy of a blind guess among {count} classes "
        "or tokens. If the task has that many, the model's output does not depend on its input."
    )
