"""Measures where a loss stands still, and whether that is the level of a blind guess."""

import math
from typing import NamedTuple

import numpy as np

from logdoctor.model.arrays import Floats
from logdoctor.stats.robust import median, noise, resolution
from logdoctor.stats.stretches import tail_start

COMMON_CLASS_COUNTS = (2, 3, 4, 5, 10, 100, 1000)
CONVERGED_LOSS = 0.01
"""From this low, a loss or its gradient reaches 0 by learning."""
_SIGMAS = 4
_FEWEST_PER_QUARTER = 2
_NEAR_CHANCE = 0.005
"""A guessing model's loss is within this share of ln N: its odds are never quite equal."""
_MOST_CLASSES = 300_000
"""The largest vocabularies."""
_VANISHED = 1e-5
"""A value below this share of the first reading is as good as 0."""
_RECENT_READINGS = 5
_LEAP = 10
"""A value that falls gradually is within this factor of its last printed decimal, or of its recent level."""


class Plateau(NamedTuple):
    level: float
    scatter: float
    hidden_change: float
    """The largest change from the first quarter to the last that the scatter could hide."""


def plateau_of(values: Floats, flat: float) -> Plateau | None:
    """Returns the level of values that change by no more than the share `flat`, or than chance, from end to end."""
    quarter = len(values) // 4
    if quarter < _FEWEST_PER_QUARTER:
        return None
    early, late, scatter = median(values[:quarter]), median(values[-quarter:]), noise(values)
    by_chance = _SIGMAS * scatter / quarter**0.5
    return Plateau(late, scatter, by_chance) if abs(early - late) <= max(flat * abs(early), by_chance) else None


def first_drop(values: Floats, flat: float) -> int:
    """Returns how many readings come before the values first reach the level of their later half."""
    late = values[len(values) // 2 :]
    margin = max(_SIGMAS * noise(late), 2 * flat * abs(median(late)))
    return int(np.argmax(np.abs(values - median(late)) <= margin))


def classes_guessed(loss: float) -> int | None:
    """Returns the number of classes among which a blind guess has this cross-entropy, if there is one."""
    if not 0 < loss < math.log(_MOST_CLASSES):
        return None
    nearest = [*COMMON_CLASS_COUNTS, max(round(math.exp(loss)), 2)]
    return next((count for count in nearest if abs(math.log(count) - loss) <= _NEAR_CHANCE * loss), None)


def zeros_start(values: Floats) -> int:
    """Returns where values that end at exactly 0 came to nothing, or their length if they do not end so."""
    return len(values) if values[-1] else tail_start(np.abs(values) <= _VANISHED * abs(values[0]))


def leaps_to_zero(before: Floats) -> bool:
    """Whether these readings are too high for a 0 after them to be reached by learning or by rounding."""
    level = min(median(np.abs(before[-_RECENT_READINGS:])), _LEAP * abs(float(before[-1])))
    return level > max(CONVERGED_LOSS, _LEAP * resolution(before) if len(before) > _RECENT_READINGS else 0)
