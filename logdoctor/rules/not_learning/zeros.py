"""Finds a loss of 0 that was not earned."""

from logdoctor.model import wording
from logdoctor.model.findings import Finding, Limits
from logdoctor.model.timeline import Attempt, Series
from logdoctor.model.vocabulary import LossKind, PolicyMetric, Role
from logdoctor.rules.common.scores import has_improved, policy_metrics, scores
from logdoctor.rules.not_learning.finding import FEWEST_READINGS, Suspect, finite_norms, frozen
from logdoctor.rules.not_learning.plateaus import leaps_to_zero, zeros_start


def zero_mean(attempt: Attempt) -> Finding | None:
    """Finds a closing summary whose mean loss is 0."""
    loss = attempt.loss
    if loss and not loss.value.any() and not loss.has_steps and attempt.ending.kind == "finished":
        return frozen(loss, 0, "is exactly 0 in a finished run", Suspect.LABELS)
    return None


def zero_loss(attempt: Attempt, loss: Series, limits: Limits) -> Finding | None:
    start, norms = zeros_start(loss.value), finite_norms(attempt)
    # Zeros in both the loss and the norm are no accident, so fewer do.
    no_gradient = bool(norms) and all(len(norm) - zeros_start(norm.value) >= FEWEST_READINGS for norm in norms)
    if len(loss) - start < (min(limits["readings"], FEWEST_READINGS) if no_gradient else limits["readings"]):
        return None
    with_norm = ", with a grad norm of 0" if no_gradient else ""
    if not start:
        is_only_rounded = (norms and not no_gradient) or (not attempt.from_scratch and _is_perfect(attempt))
        return None if is_only_rounded else frozen(loss, 0, f"is exactly 0 throughout{with_norm}", Suspect.LABELS)
    if not leaps_to_zero(loss.value[:start]) or _fits_its_data(attempt):
        return None
    return frozen(loss, start, _drop(loss, start) + with_norm, Suspect.LABELS)


def zero_opponent(attempt: Attempt, limits: Limits) -> Finding | None:
    """Finds a GAN's loss that dropped to 0 for long. A few zeros are normal, and so are those before it is used."""
    for loss in attempt.with_role(Role.LOSS):
        start = zeros_start(loss.value)
        has_lasted = len(loss) - start >= max(limits["flat_readings"], (loss.value[:start] == 0).sum())
        if loss.loss_kind is LossKind.ADVERSARIAL and start and has_lasted and leaps_to_zero(loss.value[:start]):
            return frozen(loss, start, _drop(loss, start), Suspect.BALANCE)
    return None


def _drop(loss: Series, start: int) -> str:
    where = wording.place(loss.point(start))
    return f"dropped from {wording.number(loss.value[start - 1])} to 0 at {where} and stayed there"


def _is_perfect(attempt: Attempt) -> bool:
    """Whether there are scores, and all of them end at 1 or at 100."""
    last = {float(score.value[-1]) for score in scores(attempt)}
    return bool(last) and last <= {1, 100}


def _fits_its_data(attempt: Attempt) -> bool:
    """Whether scores rose to perfection, or a preference margin grew, so that a loss of 0 is earned."""
    has_risen = any(score.value[0] < score.value[-1] for score in scores(attempt))
    margins = policy_metrics(attempt, PolicyMetric.MARGIN)
    return (has_risen and _is_perfect(attempt)) or any(map(has_improved, margins))
