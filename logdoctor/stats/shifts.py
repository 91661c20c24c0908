"""Finds where a series rises from its level, and measures how far, how surely and for how long.

1. The level at each reading is the lowest median that the series has held before it.
2. The caller says what limit goes with a level. A stretch that lies mostly above the limit is a candidate.
3. It starts where the series left the noise around its level, and is over at the first reading back near that level.
4. Its height is a multiple of the old level or, near 0, of the noise. So the values may have any sign.
5. Its strength is its height in standard errors, on a logarithmic scale. Few readings are assumed to be noisy.
6. What the series does again and again, and always comes back from, is part of its noise.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from logdoctor.model.arrays import Floats, Ints, Mask
from logdoctor.stats.robust import bounded, median, noise, resolution
from logdoctor.stats.stretches import mostly_true

Limit = Callable[[Floats], Floats]
"""Gives, for each level, the value above which a reading is away from it."""

SIGNIFICANT = 5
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
_HEAVY_TAILS = 0.5
"""Readings by which every count is discounted, since one or two stray further than a normal distribution does."""
_BEND_QUANTILE, _BEND_PER_SIGMA = 0.75, 2.82
"""Noise is measured by this quantile of the changes of slope, which varies less than their median by chance."""
_WILDEST = 2.5
"""The noise of a squared exponential variable, which spreads over five decades. More comes from other shifts."""
_WILDEST_CLIMB = 1.0
"""The most that an unbroken climb is taken to have: its uneven pace is no noise."""
_UNKNOWN_NOISE = 0.5
"""Added to the noise, divided by the readings that measured it: until shown otherwise, they scatter by half."""
_NOISE_BAND = 3
"""Standard deviations within which a reading is still at its level."""
_NEAR = 0.5
"""So is a reading within this share of the level: series wander that much without consequence."""
_FOOT = 0.3
"""But never one that has covered this share of the shift's height."""
_FOOT_OF_LIMIT = 0.1
"""Under a limit of many times the level, a series has not left until it has gone this share of the way."""
_STRAYS = 0.1
"""The share of its last readings that a lasting shift may spend at the old level, by chance."""
_LONGEST_FOOT = 10
"""A climb to the limit is traced back for this many times as long as the series then stayed above it."""
_COARSE = 10
"""A value below this many units of its last decimal is mostly rounding."""
_TINY = 1e-150
"""The smallest unit by which any bounded value can be divided."""
_MOST_CANDIDATES = 20
"""So many of the tallest and of the longest are measured. A series with more has a habit."""
_HABIT = 4
"""This many shifts that all passed are no accidents."""
_BEYOND_HABIT = 10
"""Times as tall or as long as the usual one, for a shift to be news all the same."""
_NEVER_HABIT = 1e4
"""Times the level. No noise is this tall, however often it comes."""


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
    new: float
    """The level at the end if it lasts, and otherwise the median above the limit."""
    top: float
    unit: float
    """What heights are measured in: the size of the old level, unless that is lost in the noise."""
    is_gradual: bool
    """Whether it took more readings to get halfway than a level needs."""
    noise: float
    """Of one reading, as a share of its size."""
    deviations: float
    """From the old level to the new, in units of that noise."""
    strength: float
    """From the old level to the new, in standard errors."""
    peak_strength: float
    """From the old level to the peak, likewise."""

    def times(self, value: float) -> float:
        """Returns how many times the old level a value is, in a way that holds for levels at or below 0."""
        return 1 + (value - self.old) / self.unit


class _Candidate(NamedTuple):
    """Readings that lie mostly above the limit of the lowest level before them."""

    first: int
    stop: int
    level: float
    limit: float
    since: int
    """The first reading that the level rests on."""


def find_shifts(values: Floats, limit: Limit, smallest_unit: float = 0) -> list[Shift]:
    """Returns the rises of finite values above their limit, in order, however weak.

    Levels nearer to 0 than `smallest_unit`, or than the rounding of the values, count as that large.
    """
    values = bounded(values)
    smallest_unit = max(smallest_unit, _COARSE * resolution(values), _TINY)
    found: list[Shift] = []
    for candidate in _candidates(values, limit, smallest_unit):
        if not (found and _is_going_on(found[-1], candidate.first)):
            found.append(_measure(values, candidate, smallest_unit))
    return found


def beyond_habit(shifts: list[Shift]) -> list[Shift]:
    """Returns the shifts that stand out from those which the series makes again and again."""
    passed = [shift for shift in shifts if not shift.lasts]
    if len(passed) < _HABIT:
        return shifts
    tall = min(_BEYOND_HABIT * median(np.array([shift.times(shift.top) for shift in passed])), _NEVER_HABIT)
    long = _BEYOND_HABIT * median(np.array([shift.readings for shift in passed]))
    return [shift for shift in shifts if shift.times(shift.top) > tall or shift.readings > long]


def _is_going_on(shift: Shift, index: int) -> bool:
    """Whether a shift is more than chance, and is not yet over at this reading."""
    return shift.strength >= SIGNIFICANT and (shift.lasts or (shift.back is not None and index < shift.back))


def _candidates(values: Floats, limit: Limit, smallest_unit: float) -> list[_Candidate]:
    """Returns the tallest, the longest and the last of the stretches above the limit, in order."""
    begins, levels, since = _lowest_levels(values)
    limits = limit(levels)
    is_above = values[1:] > np.repeat(limits, np.diff(begins, append=len(values)))
    firsts, stops = mostly_true(np.append(False, is_above))
    if not len(firsts):
        return []
    at = np.searchsorted(begins, firsts, side="right") - 1
    heights = (np.maximum.reduceat(values, firsts) - levels[at]) / np.maximum(np.abs(levels[at]), smallest_unit)
    chosen = {*np.argsort(heights)[-_MOST_CANDIDATES:], *np.argsort(stops - firsts)[-_MOST_CANDIDATES:], len(at) - 1}
    return [
        _Candidate(int(firsts[i]), int(stops[i]), float(levels[at[i]]), float(limits[at[i]]), int(since[at[i]]))
        for i in sorted(chosen)
    ]


def _lowest_levels(values: Floats) -> tuple[Ints, Floats, Ints]:
    """Returns the readings at which the level is renewed, the lowest median before each, and where that one began."""
    begins, levels, since = [], [], []
    bounds = [1, *(_FEWEST_MEDIANS * width for width in _WIDTHS[1:]), len(values)]
    for width, (low, high) in zip(_WIDTHS, pairwise(bounds), strict=True):
        end = min(high, len(values))
        medians = np.sort(values[: end - end % width].reshape(-1, width))[:, width // 2]
        lowest = np.minimum.accumulate(medians)
        lowest_at = np.maximum.accumulate(np.where(medians == lowest, np.arange(len(medians)), 0))
        begins.append(np.arange(low, end, width))
        last_complete = begins[-1] // width - 1
        levels.append(lowest[last_complete])
        since.append(lowest_at[last_complete] * width)
    return np.concatenate(begins), np.concatenate(levels), np.concatenate(since)


def _measure(values: Floats, candidate: _Candidate, smallest_unit: float) -> Shift:
    """Returns the shift that a candidate is part of."""
    first, stop, level, limit, since = candidate
    near = max(_NEAR * abs(level), _FOOT_OF_LIMIT * (limit - level), smallest_unit)
    calm = min(level, median(values[:first][-_JUST_BEFORE:])) + min(near, (limit - level) / 2)
    back = _first_at_most(calm, values, stop)
    ending = values[-min((len(values) - first) // 2 + 1, _MOST_INDEPENDENT) :]
    is_stray = (
        back is not None and len(values) - back <= _STRAYS * len(ending) and _held(values[-_JUST_BEFORE:]) > limit
    )
    lasts = (back is None or is_stray) and _held(ending) > limit
    if lasts:
        stop, back = len(values), None
    new = _held(ending if lasts else values[first:stop])

    scatter = _NOISE_BAND * noise(values[:first][-_HISTORY:])
    arrival = first + int(np.argmax(values[first:stop] >= new))
    since = max(since, first - _HISTORY - _LONGEST_FOOT * (stop - first))
    start = since + _foot(values[since:arrival] > level + min(max(near, scatter), _FOOT * (new - level)))
    history = values[:start][-_HISTORY:]
    recent = history[-max(start // _FEWEST_MEDIANS, _FEWEST_FOR_LEVEL) :]
    # The lowest of a few short medians is partly luck.
    old = median(recent) if start < _HISTORY else min(level, median(recent))
    unit = max(abs(old), scatter if history.min() < 0 else 0, smallest_unit)

    peak, readings = first + int(np.argmax(values[first:stop])), stop - max(first, start)
    # Where the history is short, the readings after it help to measure the noise.
    around = values[start - len(history) :][: _HISTORY + _MOST_INDEPENDENT]
    # arcsinh is linear below this size, which tames readings near 0, and logarithmic above it, for either sign.
    size = min(unit, max(median(np.abs(around)), smallest_unit))
    measured, assumed = _noise_apart_from(np.arcsinh(around / size), len(history), stop - start)
    scaled = np.arcsinh(np.array([new, values[peak]]) / size)
    height, peak_height = (scaled - np.arcsinh(median(recent) / size)) / assumed
    return Shift(
        start=start,
        peak=peak,
        back=back,
        lasts=lasts,
        readings=readings,
        before=median(history[-_JUST_BEFORE:]),
        old=old,
        new=new,
        top=float(values[peak]),
        unit=unit,
        is_gradual=bool(np.argmax(values[start:stop] >= (old + new) / 2) > _FEWEST_FOR_LEVEL),
        noise=measured,
        deviations=height,
        strength=height / _standard_error(len(recent), readings),
        peak_strength=peak_height / _standard_error(len(recent), 1),
    )


def _first_at_most(bound: float, values: Floats, start: int) -> int | None:
    """Returns the first index from `start` on with such a value. Most are found at once, without a look at the rest."""
    for stop in (start + _HISTORY, len(values)):
        if (is_low := values[start:stop] <= bound).any():
            return start + int(is_low.argmax())
    return None


def _held(values: Floats) -> float:
    """Returns the value that more than half of the readings reach."""
    return float(np.sort(values)[(len(values) - 1) // 2])


def _noise_apart_from(values: Floats, start: int, length: int) -> tuple[float, float]:
    """Returns the noise that the values show, and the noise to assume. A slope and the shift's own jumps are none."""
    slopes = np.diff(values)[~np.isin(np.arange(1, len(values)), (start, start + length))]
    bends = np.abs(np.diff(slopes))
    is_climbing = len(values) - start >= _JUST_BEFORE and (np.diff(values[start:]) > 0).all()
    measured = float(np.quantile(bends, _BEND_QUANTILE)) / _BEND_PER_SIGMA if len(bends) else 0
    measured = min(measured, _WILDEST_CLIMB if is_climbing else _WILDEST)
    return measured, measured + _UNKNOWN_NOISE / max(len(slopes), 1)


def _standard_error(*counts: int) -> float:
    """Returns the error of a difference between levels that rest on so many readings, in units of their noise."""
    return float(np.sqrt(sum(1 / (min(count, _MOST_INDEPENDENT) - _HEAVY_TAILS) for count in counts)))


def _foot(is_high: Mask) -> int:
    """Returns the split that best parts low readings from the high ones that end the mask. It is never 0."""
    surplus = np.cumsum(np.where(is_high[:0:-1], 1, -1))
    return len(is_high) - int(np.argmax(np.append(0, surplus)))
