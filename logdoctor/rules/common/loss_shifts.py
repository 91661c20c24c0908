"""Decides which shifts of a loss matter, for the rules on divergence, spikes and the schedule."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from logdoctor.model.arrays import Floats, Mask
from logdoctor.model.timeline import Attempt, Series
from logdoctor.model.vocabulary import LossKind
from logdoctor.rules.common import witnesses
from logdoctor.rules.common.levels import is_running_sum, judged_losses
from logdoctor.stats.robust import bounded, median
from logdoctor.stats.shifts import Limit, Shift, beyond_habit, find_shifts

FEWEST_READINGS = 3
"""A stretch is this long. One or two readings can be hard batches."""
CLEAR_OF_NOISE = 6
"""Standard deviations of one reading, by which a mild rise must stand out."""
BLOWN_UP = 1000
"""A mean cross-entropy starts below 15, so a loss this large is a sum, is in raw units, or has blown up."""

_OPENING = 3
"""The highest of this many first readings is where the loss began."""
_UNTRAINED = 10
"""About where an untrained classifier starts: the logarithm of a large vocabulary."""
_TRIVIAL = 0.003
"""Of the first loss. A model that has memorised its data moves by many times a level below this, harmlessly."""
_LENIENT_FACTOR = 20
"""In good runs, adversarial and policy losses and penalty terms grow severalfold, and so does an easy batch's loss."""
_VALUE_FACTOR = 1e4
"""A critic's loss grows with the square of the rewards, which a good run can raise a hundredfold."""
_WANDERING_UNIT = 0.5
"""And they pass near 0 on their way: a discriminator that can only guess has a loss of 0.69."""
_SLIGHT = 0.25
"""Of the level. A smaller rise is never reported."""
_RESTART = 0.5
"""Of the level. A warm restart of the rate lifts a loss by less."""
_ASSUMED_PROGRESS = 2.5
"""Levels that a loss is taken to have fallen by, where the log does not show it. The default then needs a doubling."""


@dataclass(frozen=True, eq=False)
class Curve:
    """One loss, with the thresholds by which it is judged."""

    attempt: Attempt
    loss: Series
    factor: float
    progress_lost: float
    is_term: bool
    """It is one of several terms that have no total."""

    @cached_property
    def opening(self) -> float:
        """Where the loss began."""
        return float(bounded(self.loss.value[:_OPENING]).max())

    @property
    def wanders(self) -> bool:
        """Whether it need not fall while all is well."""
        return self.loss.loss_kind is not LossKind.ORDINARY

    @cached_property
    def shifts(self) -> list[Shift]:
        """Every rise that may matter, however brief or weak."""
        found = self._shifts_above(self._limit)
        if not any(shift.lasts and not self.matters(shift) for shift in found):
            return found
        # A harmless rise that lasts can hide a blow-up in the last few readings.
        gross = self._shifts_above(lambda level: level + self.factor**FEWEST_READINGS * self._unit(level))
        return gross if any(shift.lasts and self.matters(shift) for shift in gross) else found

    @property
    def divergence(self) -> Shift | None:
        """The shift from which the loss never came back, if it matters."""
        return next((shift for shift in self.shifts if shift.lasts and self.matters(shift)), None)

    def matters(self, shift: Shift) -> bool:
        """Whether the level that a shift held is a fault."""
        if not self.is_real(shift, shift.new, shift.readings):
            return False
        # A single reading has to cover the distance of a whole stretch.
        factor = self.factor**FEWEST_READINGS if shift.readings == 1 else self.factor
        is_tall = shift.times(shift.new) >= self.required(factor, shift)
        # A loss that climbs from its very start may do so by design, as under a weight that is ramped up.
        if is_tall and (self._had_fallen(shift.old) or not shift.is_gradual):
            return True
        onset = self.loss.point(shift.start)
        return (is_tall or self._gave_back_progress(shift)) and not witnesses.went_on_improving(self.attempt, onset)

    def is_real(self, shift: Shift, value: float, readings: int) -> bool:
        """Whether so many readings at a value are beyond chance. Noise is no excuse far above an untrained model."""
        is_ordinary = median(bounded(self.loss.value[:_OPENING])) <= _UNTRAINED
        return (is_ordinary and min(value, shift.times(value)) >= BLOWN_UP) or shift.is_significant(value, readings)

    def required(self, factor: float, shift: Shift) -> float:
        """Returns the factor that a shift must reach, given the one for an ordinary loss with a known level."""
        if self.loss.loss_kind is LossKind.VALUE:
            return max(factor, _VALUE_FACTOR)
        may_be_penalty = self.is_term and not self._had_fallen(shift.old)
        may_be_easy_batch = shift.start < FEWEST_READINGS and not self.attempt.from_scratch
        is_lenient = self.wanders or may_be_penalty or may_be_easy_batch
        return max(factor, _LENIENT_FACTOR) if is_lenient else factor

    @property
    def _smallest_unit(self) -> float:
        return _WANDERING_UNIT if self.wanders else _TRIVIAL * min(abs(self.opening), _UNTRAINED)

    def _unit(self, level: Floats) -> Floats:
        return np.maximum(np.abs(level), self._smallest_unit)

    def _shifts_above(self, limit: Limit) -> list[Shift]:
        return beyond_habit(find_shifts(self.loss.value, limit, self._smallest_unit))

    def _had_fallen(self, level: Floats | float) -> Mask:
        return np.greater_equal(self.opening - level, _SLIGHT * np.abs(level))

    def _progress(self, level: Floats | float) -> Floats:
        """Returns how far the loss had fallen on reaching this level. If the log does not show it, it is assumed."""
        shown = self.opening - level
        # A negative loss need only lose half as much of its size: doubling would take it all the way to 0.
        assumed = _ASSUMED_PROGRESS * np.maximum(level, -level / 2)
        return np.where(self.attempt.from_scratch & self._had_fallen(level), shown, np.maximum(shown, assumed))

    def _limit(self, level: Floats) -> Floats:
        unit = self._unit(level)
        mild = np.maximum(self.progress_lost * self._progress(level), _SLIGHT * unit)
        return level + np.minimum((self.factor - 1) * unit, np.inf if self.wanders else mild)

    def _gave_back_progress(self, shift: Shift) -> bool:
        """Whether a rise that is too small for the factor still undid much of the training."""
        rise, progress = shift.new - shift.old, float(self._progress(shift.old))
        is_clear = min(shift.start, shift.readings) >= FEWEST_READINGS and shift.deviations(shift.new) >= CLEAR_OF_NOISE
        if self.wanders or not is_clear or rise < max(self.progress_lost * progress, _SLIGHT * shift.unit):
            return False
        is_large = not self.is_term and (rise >= _RESTART * shift.unit or shift.old < 0)
        return is_large or (shift.lasts and witnesses.broke_down(self.attempt, self.loss.point(shift.start)))


def curves(attempt: Attempt, factor: float, progress_lost: float) -> list[Curve]:
    """Returns the total loss or, where there is none, each term."""
    losses = [loss for loss in judged_losses(attempt) if not is_running_sum(loss.value)]
    trimmed = (_without_false_start(loss, attempt) for loss in losses)
    return [Curve(attempt, loss, factor, progress_lost, len(losses) > 1) for loss in trimmed if len(loss) > 1]


def first_divergence(attempt: Attempt, factor: float, progress_lost: float) -> tuple[Series, Shift] | None:
    """Returns the loss that diverged first, and how."""
    found = [(curve.loss, shift) for curve in curves(attempt, factor, progress_lost) if (shift := curve.divergence)]

    def order(divergence: tuple[Series, Shift]) -> tuple[int, float]:
        loss, shift = divergence
        return loss.point(shift.start).line, -shift.times(shift.new)

    return min(found, key=order, default=None)


def _without_false_start(loss: Series, attempt: Attempt) -> Series:
    """Returns a loss without the first readings that only look low."""
    # A term that is 0 has not been switched on yet.
    loss = loss.take(slice(int(np.argmax(loss.value != 0)), None))
    # Some scripts divide the first step's loss by the logging interval, as they do each later sum.
    first, interval = float(loss.value[0]), attempt.interval or 1
    is_divided = attempt.from_scratch and len(loss) > 1 and 2 * first < loss.value[1] <= 2 * first * interval
    return loss.take(slice(1, None)) if is_divided and first < _UNTRAINED / interval * 2 else loss
