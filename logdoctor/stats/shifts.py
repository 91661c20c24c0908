"""Finds where a series rises from its level, and measures how far, how surely and for how long.

1. The level at each reading is the lowest median that the series has held before it.
2. The caller says what limit goes with a level. A stretch that lies mostly above the limit is a candidate.
3. It starts where the series left the noise around its level, and is over at the first reading back near that level.
4. Its height is a multiple of the old level or, near 0, of the noise. So the values may have any sign.
5. It is significant if it is many standard errors tall, on a logarithmic scale. Few readings are assumed to be noisy.
6. What the series does again and again, and always comes back from, is part of its noise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from logdoctor.model.arrays import Floats
from logdoctor.stats.robust import bounded, median, noise, resolution
from logdoctor.stats.stretches import mostly_true, tail_start

Limit = Callable[[Floats], Floats]
"""Gives, for each level, the value above which a reading is away from it."""

_SIGNIFICANT = 5
"""Standard errors that chance gives once in three million tries."""
_WIDTHS = (1, 5, 25, 125)
"""Readings per median. A long series affords wide medians, whose lowest is not just luck."""
_FEWEST_MEDIANS = 4
"""A width is used once the series has been this many times as long."""
_HISTORY = 100
"""Readings that fix the noise to about a tenth. Older ones may describe another phase."""
_FEWEST_FOR_LEVEL = 5
"""The shortest median that two wild readings cannot move."""
_JUST_BEFORE = 3
"""Readings that show where a fast-falling series had got to. A wide median lags behind it."""
_MOST_INDEPENDENT = 25
"""Neighbouring readings are correlated, so more than this many make a level no surer."""
_MEDIAN_VARIANCE = np.pi / 2
"""A median varies this many times as much as the mean of the same readings."""
_BEND_QUANTILE, _BEND_PER_SIGMA = 0.75, 2.82
"""Noise is measured by this quantile of the changes of slope, which varies less than their median by chance."""
_WILDEST = 2.5
"""The noise of a squared exponential variable, which spreads over five decades. More comes from other shifts."""
_UNKNOWN_NOISE = 0.6
"""Added to the noise, divided by the readings before and in a shift: until shown otherwise, they scatter this much."""
_NOISE_BAND = 3
"""Standard deviations within which a reading is still at its level."""
_NEAR = 0.5
"""So is a reading within this share of the level: series wander that much without consequence."""
_FOOT = 0.3
"""But never one that has covered this share of the shift's height."""
_COARSE = 10
"""A value below this many units of its last decimal is mostly rounding."""
_TINY = 1e-150
"""The smallest unit by which any bounded value can be divided."""
_MOST_CANDIDATES = 20
"""So many each of the tallest, the longest and the latest are measured. A series with more has a habit."""
_HABIT = 4
"""This many shifts that all passed are no accidents."""
_BEYOND_HABIT = 10
"""Times as tall or as long as the usual one, for a shift to be news all the same."""


@dataclass(frozen=True)
class Shift:
    """One rise of a series above its level. Places are indices."""

    start: int
    peak: int
    back: int | None
    """The first reading that is near the old level again."""
    lasts: bool
    """Whether the series ends above the limit."""
    readings: int
    """How many it stayed above the limit for."""
    before: float
    """Where the series stood just before."""
    old: float
    """The level that it had held."""
    readings_before: int
    """How many show that level."""
    new: float
    """The level at the end if it lasts, and otherwise the median above the limit."""
    top: float
    unit: float
    """What heights are measured in: the size of the old level, unless that is lost in the noise."""
    noise: float
    """Of one reading, as a share of its size."""
    is_gradual: bool
    """Whether it took more readings to get halfway than a level needs."""

    def times(self, value: float) -> float:
        """Returns how many times the old level a value is, in a way that holds for levels at or below 0."""
        return 1 + (value - self.old) / self.unit

    def deviations(self, value: float) -> float:
        """Returns how far a value is from the old level, in units of the noise."""
        assumed = self.noise + _UNKNOWN_NOISE / (self.readings_before + self.readings)
        return float(np.arcsinh(value / self.unit) - np.arcsinh(self.old / self.unit)) / assumed

    def is_significant(self, value: float, readings: int) -> bool:
        """Whether chance cannot explain that so many readings reach a value."""
        variance = sum(_MEDIAN_VARIANCE / min(count, _MOST_INDEPENDENT) for count in (self.readings_before, readings))
        return bool(self.deviations(value) >= _SIGNIFICANT * np.sqrt(variance))


def find_shifts(values: Floats, limit: Limit, smallest_unit: float = 0) -> list[Shift]:
    """Returns the rises of finite values above their limit, in order, however weak.

    Levels nearer to 0 than `smallest_unit`, or than the rounding of the values, count as that large.
    """
    values = bounded(values)
    smallest_unit = max(smallest_unit, _COARSE * resolution(values), _TINY)
    levels = _lowest_levels(values)
    limits = limit(levels)
    firsts, stops = mostly_true(values > limits)
    heights = (np.maximum.reduceat(values, firsts) - levels[firsts]) / np.maximum(np.abs(levels[firsts]), smallest_unit)
    notable = np.concatenate([np.argsort(size)[-_MOST_CANDIDATES:] for size in (heights, stops - firsts, firsts)])
    found: list[Shift] = []
    measured_to = 0
    for first, stop in sorted({(int(firsts[i]), int(stops[i])) for i in notable}):
        if first >= measured_to:
            shift = _measure(values, first, stop, float(levels[first]), float(limits[first]), smallest_unit)
            found.append(shift)
            if shift.is_significant(shift.new, shift.readings):
                measured_to = len(values) if shift.lasts else shift.back or stop
    return found


def beyond_habit(shifts: list[Shift]) -> list[Shift]:
    """Returns the shifts that stand out from those which the series makes again and again."""
    passed = [shift for shift in shifts if not shift.lasts]
    if len(passed) < _HABIT:
        return shifts
    tall, long = _BEYOND_HABIT * np.median([(shift.times(shift.top), shift.readings) for shift in passed], axis=0)
    return [shift for shift in shifts if shift.times(shift.top) > tall or shift.readings > long]


def _lowest_levels(values: Floats) -> Floats:
    """Returns, for each reading, the lowest median before it. The first reading is its own level."""
    levels = [values[:1]]
    bounds = [1, *(_FEWEST_MEDIANS * width for width in _WIDTHS[1:]), len(values)]
    for width, (begin, end) in zip(_WIDTHS, pairwise(bounds), strict=True):
        count = min(end, len(values))
        medians = np.sort(values[: count - count % width].reshape(-1, width))[:, width // 2]
        levels.append(np.repeat(np.minimum.accumulate(medians), width)[begin - width : count - width])
    return np.concatenate(levels)


def _measure(values: Floats, first: int, stop: int, level: float, limit: float, smallest_unit: float) -> Shift:
    """Returns the shift around the readings from `first` to `stop`, which lie mostly above the limit of this level."""
    near = max(_NEAR * abs(level), smallest_unit)
    is_calm = values[stop:] <= min(level + near, (level + limit) / 2)
    back = stop + int(is_calm.argmax()) if is_calm.any() else None
    ending = _held(values[-min((len(values) - first) // 2 + 1, _MOST_INDEPENDENT) :])
    lasts = back is None and ending > limit
    above = values[first : None if lasts else stop]
    new = ending if lasts else _held(above)

    scatter = _NOISE_BAND * noise(values[:first][-_HISTORY:])
    foot = level + min(max(near, scatter), _FOOT * (new - level))
    start = max(tail_start(values[: first + np.argmax(above >= new)] > foot), 1)
    recent = values[:start][-_HISTORY:][-max(start // _FEWEST_MEDIANS, _FEWEST_FOR_LEVEL) :]
    is_gradual = bool(np.argmax(values[start:] >= (level + new) / 2) > _FEWEST_FOR_LEVEL)
    # The lowest median is partly luck, but the readings before a long, slow climb are already on their way up.
    old = level if is_gradual and start >= _HISTORY else median(recent)
    unit = max(abs(old), scatter if values[:start].min() < 0 else 0, smallest_unit)
    return Shift(
        start=start,
        peak=first + int(above.argmax()),
        back=back,
        lasts=lasts,
        readings=len(above) - max(start - first, 0),
        before=median(recent[-_JUST_BEFORE:]),
        old=old,
        readings_before=len(recent),
        new=new,
        top=float(above.max()),
        unit=unit,
        noise=_noise_around(values, start, first + len(above), unit),
        is_gradual=is_gradual,
    )


def _held(values: Floats) -> float:
    """Returns the value that more than half of the readings reach."""
    return float(np.sort(values)[(len(values) - 1) // 2])


def _noise_around(values: Floats, start: int, stop: int, unit: float) -> float:
    """Returns the noise around a shift, as a share of a reading's size. A slope and the shift's own jumps are none."""
    # Where the history is short, the readings after it help.
    around = np.arange(max(start - _HISTORY, 0), len(values))[: _HISTORY + _MOST_INDEPENDENT]
    # arcsinh is linear below the unit, which tames readings near 0, and logarithmic above it, for either sign.
    slopes = np.diff(np.arcsinh(values[around] / unit))[~np.isin(around[1:], (start, stop))]
    measured = float(np.quantile(np.abs(np.diff(slopes)), _BEND_QUANTILE)) / _BEND_PER_SIGMA if len(slopes) > 1 else 0
    return min(measured, _WILDEST)
