"""Finds scores that never leave 0 or chance."""

import numpy as np

from logdoctor.model import wording
from logdoctor.model.findings import Finding, Limits
from logdoctor.model.names import words_of
from logdoctor.model.timeline import Attempt, Series
from logdoctor.model.vocabulary import Role
from logdoctor.rules.common.levels import judged_losses
from logdoctor.rules.common.scores import NEXT_TO_NOTHING, has_improved, is_evaluation, scores
from logdoctor.rules.not_learning.finding import (
    FEWEST_READINGS,
    Suspect,
    frozen,
    may_be_warming_up,
    outlasts_warm_up,
)
from logdoctor.rules.not_learning.plateaus import COMMON_CLASS_COUNTS, CONVERGED_LOSS
from logdoctor.stats.robust import bounded, median

_ACCURACY_WORDS = frozenset({"acc", "accuracy", "top"})
_NEAR_CHANCE = 0.15
"""Unequal classes put a constant answer within about this share of 1 in N."""
_STALLED = 0.05
"""A loss that gains less than this share in the later half of a run is not about to lift a score."""


def stuck_scores(attempt: Attempt, limits: Limits) -> Finding | None:
    """Finds scores that are all 0, or an accuracy at chance, at every evaluation since training began."""
    judged = [score for score in scores(attempt) if is_evaluation(score, attempt)]
    longest = max(judged, key=len, default=None)
    if not longest or len(longest) <= FEWEST_READINGS or not attempt.from_scratch or not outlasts_warm_up(longest):
        return None
    if may_be_warming_up(attempt, longest, limits["warm_up"]) or _may_yet_lift_a_score(attempt):
        return None
    evaluations = f"at all {len(longest)} evaluations"
    if (highest := max(float(np.abs(score.value).max()) for score in judged)) < NEXT_TO_NOTHING:
        level = f"below {NEXT_TO_NOTHING:g}" if highest else "0"
        return frozen(longest, 0, f"is {level} {evaluations}", Suspect.SCORING, Suspect.RATE_TOO_HIGH)
    if (classes := _classes_at_chance(longest)) and not any(map(has_improved, scores(attempt))):
        what = f"stays near {wording.number(median(longest.value))} {evaluations}"
        detail = f"That is what a blind guess among {classes} classes scores."
        return frozen(longest, 0, what, Suspect.SCORING, Suspect.RATE_TOO_HIGH, Suspect.OPTIMIZER, detail=detail)
    return None


def _may_yet_lift_a_score(attempt: Attempt) -> bool:
    """Whether most training losses still fall, and the validation loss has not come to rest at next to nothing."""
    validations = [series.finite for series in attempt.with_role(Role.VAL_LOSS) if series.finite]
    if validations and all(map(_rests_near_zero, validations)):
        return False
    falling = [_is_falling(loss) for loss in judged_losses(attempt)]
    return falling.count(True) > falling.count(False)


def _rests_near_zero(loss: Series) -> bool:
    """Whether the loss is next to nothing, and stopped falling within the later half of its readings."""
    later = loss.take(slice(len(loss) // 2, None))
    return len(later) >= FEWEST_READINGS and abs(float(later.value[-1])) < CONVERGED_LOSS and not _is_falling(later)


def _is_falling(loss: Series) -> bool:
    """Whether the loss still gains from the middle of its readings to their end."""
    values = bounded(loss.value)
    if len(values) < FEWEST_READINGS:
        return False
    width, middle = max(len(values) // 4, 1), len(values) // 2
    earlier = median(values[middle - width + 1 : middle + 1])
    return median(values[-width:]) < earlier - _STALLED * abs(earlier)


def _classes_at_chance(score: Series) -> int | None:
    """Returns the number of classes, if this is an accuracy that stays at 1 in that many and has no trend."""
    is_rising = score.value[-1] > score.value[:-1].max()
    if _ACCURACY_WORDS.isdisjoint(words_of(score.name)) or is_rising:
        return None
    share = score.value / 100 if score.value.max() > 1 else score.value
    return next((n for n in COMMON_CLASS_COUNTS if (np.abs(share * n - 1) <= _NEAR_CHANCE).all()), None)
