"""Finds where a loss leaves its level, for a stretch or for single readings."""

from typing import NamedTuple

import numpy as np

from logdoctor.model.arrays import Floats
from logdoctor.rules.common.levels import Blocks, blocks_of, bounded, median, noise, resolution, runs, spread
from logdoctor.rules.common.short_logs import (
    clean_step,
    is_running_sum,
    jump_at_once,
    runaway,
    steady_climb,
    worse_than_untrained,
)

_BLOCK_SIZE = 25
_MOST_CANDIDATES = 200
_HISTORY = 100
_HABIT = 4
_BEYOND_ANY_HABIT = 1e4
_GAME_FACTOR = 20


class Excursion(NamedTuple):
    start: int
    peak: int
    stop: int | None
    """The first reading that is back, or None if the loss stays away."""
    base: float
    size: float
    """How far it went, in units of the old level."""


class Bar(NamedTuple):
    """What it takes for a stretch to count."""

    factor: float
    progress_lost: float
    is_game: bool
    from_scratch: bool
    interval: int
    settling: int = 0


class _Level(NamedTuple):
    """What the loss was like before it moved."""

    base: float
    scatter: float
    decades: float
    """The scatter of its logarithm. Small batches give losses that spread over decades."""
    unit: float
    progress: float
    """How far the loss had fallen since the log began."""
    readings: int

    def is_chance(self, value: float, sigmas: float) -> bool:
        return self.base > 0 and bool(np.log(value / self.base) < sigmas * self.decades)


def _level(base: float, history: Floats, scatter: float, decades: float, opening: float) -> _Level:
    unit = max(abs(base), 4 * scatter, 10 * resolution(history), 1e-300)
    return _Level(base, scatter, decades, unit, max(opening - base, 0), len(history))


def _logs(values: Floats) -> Floats:
    return np.log(values[values > 0]) if (values > 0).mean() > 0.5 else values[:0]


def stretches(values: Floats, bar: Bar) -> list[Excursion]:
    values = bounded(values)
    if is_running_sum(values):
        return []
    found = _against_a_level(values, bar)
    if any(excursion.stop is None for excursion in found):
        return found
    factor = max(bar.factor, _GAME_FACTOR * bar.is_game)
    starts = (
        runaway(values),
        steady_climb(values, factor),
        clean_step(values, factor),
        worse_than_untrained(values, bar.interval) if bar.from_scratch and not bar.is_game else None,
        None if bar.from_scratch else jump_at_once(values),
    )
    start = min((start for start in starts if start is not None), default=None)
    if start is None:
        return found or _early_blow_up(values)
    peak, base = start + int(np.argmax(np.abs(values[start:]))), median(values[: max(start, 1)][-5:])
    return [*(e for e in found if (e.stop or 0) < start), Excursion(start, peak, None, base, _BEYOND_ANY_HABIT)]


def _early_blow_up(values: Floats) -> list[Excursion]:
    """Too early to have a level to leave, and too large to be settling."""
    peak, opening = int(np.argmax(values[:_HISTORY])), max(abs(float(values[0])), 1)
    back = np.flatnonzero(values[peak:] < 3 * opening)
    start = int(np.argmax(values > 3 * opening))
    if start > 5 or values[peak] < 1000 * opening or not len(back):
        return []
    later = _logs(values[peak + int(back[0]) :][:_HISTORY])
    if len(later) > 3 and np.log(values[peak] / opening) < 7 * noise(later):
        return []
    return [Excursion(start, peak, peak + int(back[0]), float(values[0]), float(values[peak]) / opening)]


def _against_a_level(values: Floats, bar: Bar) -> list[Excursion]:
    blocks = blocks_of(values, int(np.clip(len(values) // 60, 1, _BLOCK_SIZE)))
    rise, opening = blocks.level - blocks.best, float(values[:3].max())
    away = runs(
        rise
        > np.maximum(0.25 * np.abs(blocks.best), np.minimum(0.01 * (opening - blocks.best), 30 * np.abs(blocks.best)))
    )
    away.sort(key=lambda run: -rise[run[0] : run[1]].max())
    found = [e for run in away[:_MOST_CANDIDATES] if (e := _stretch(values, blocks, *run, bar))]
    lasting = [e for e in found if e.stop is None]
    passing = [e for e in found if e.stop is not None and e.stop - e.start > 1 and not _is_settling(e, values, bar)]
    if len(passing) >= _HABIT:
        usual, longest = median(np.array([e.size for e in passing])), max((e.stop or 0) - e.start for e in passing)
        lasting = [e for e in lasting if e.size > 3 * usual or len(values) - e.start > 3 * longest]
    return sorted(_beyond_habit(passing) + lasting, key=lambda excursion: excursion.start)


def _stretch(values: Floats, blocks: Blocks, first: int, past: int, bar: Bar) -> Excursion | None:
    # Half of the block before may already have moved.
    levels, begins = blocks.level[first:past], max(blocks.start(first) - blocks.size // 2, 1)
    history = values[max(begins - _HISTORY, 0) : begins]
    scatter = max(noise(history), spread(history[-20:]) if len(history) > 40 else 0)
    # A short history says little about the noise, so the readings after it help.
    decades = noise(_logs(values[: begins + 10])) if len(history) < 10 and len(values) > 3 else 0
    old = _level(
        float(blocks.best[first]),
        history,
        scatter,
        decades,
        float(history[:3].max() if begins < 3 else values[:3].max()),
    )
    readings = (past - first) * blocks.size
    stays = past == len(blocks.level) and _counts(
        min(median(levels[-3:]), float(levels[-1])), readings, old, bar, stays=True
    )
    held = float(np.sort(levels)[-min(len(levels), 1 if blocks.size > 2 else 3)])
    if not stays and (old.readings < 5 or not _counts(held, readings, old, bar, stays=False)):
        return None

    height = float(levels.max()) - old.base
    steep = first + int(np.argmax(levels - old.base >= min(0.5 * height, 3 * old.unit)))
    start = _onset(values, blocks, steep, edge=old.base + min(0.3 * height, max(0.5 * old.unit, 3 * scatter)))
    peak = start + int(np.argmax(values[start : max(blocks.start(past), start + 1)]))
    back = np.flatnonzero(values[peak:] <= old.base + 0.3 * height)
    stop = None if stays else peak + int(back[0]) if len(back) else len(values) - 1
    return Excursion(start, peak, stop, old.base, min((float(values[peak]) - old.base) / old.unit, 1e300))


def _counts(level: float, readings: int, old: _Level, bar: Bar, stays: bool) -> bool:
    rise = level - old.base
    if old.is_chance(level, sigmas=4):
        return False
    # The less there is to go by, the further it must move.
    factor = max(bar.factor, _GAME_FACTOR * bar.is_game, 30 * (readings < 2), 10 * (readings < 3 or old.readings < 5))
    factor = max(factor, 1000 * (readings + old.readings < 5))
    if rise >= (factor - 1) * old.unit and rise >= (0.02 if rise < 100 * old.unit else 0.001) * old.progress:
        return True
    if bar.is_game or readings < 3 or old.readings < 8 or rise < 6 * old.scatter:
        return False
    # A restart of the rate lifts a loss by up to about half.
    share = 0.25 if rise >= 0.8 * old.progress else 0.5 if stays else 0.75
    has_progress = bar.from_scratch and old.progress >= 0.25 * abs(old.base)
    gave_back = has_progress and rise >= max(bar.progress_lost * old.progress, share * abs(old.base))
    jumped = rise >= max((1 if old.base > 0 else 0.5) * old.unit, 15 * old.scatter, 0.1 * old.progress)
    return gave_back or jumped


def _onset(values: Floats, blocks: Blocks, steep: int, edge: float) -> int:
    calm = np.flatnonzero(blocks.level[:steep] <= edge)
    block = int(calm[-1]) + 1 if len(calm) else steep
    low = blocks.start(max(block - 1, 0))
    above = values[low : blocks.start(block + 1)] > edge
    # The split that best separates the readings below the edge from those above it.
    misfits = np.concatenate([[0], np.cumsum(np.where(above, 1, -1))])[:-1]
    return max(low + len(misfits) - 1 - int(np.argmin(misfits[::-1])), 1)


def _is_settling(excursion: Excursion, values: Floats, bar: Bar) -> bool:
    return excursion.start < bar.settling and (excursion.stop or 0) <= max(30, len(values) // 20)


def _beyond_habit(found: list[Excursion]) -> list[Excursion]:
    """What a run does again and again, and always recovers from, is its own noise."""
    if len(found) < _HABIT:
        return found
    usual = median(np.array([excursion.size for excursion in found]))
    return [excursion for excursion in found if excursion.size > min(10 * usual, _BEYOND_ANY_HABIT)]


def spikes(values: Floats, factor: float, settling: int) -> list[Excursion]:
    """`settling` is how many readings belong to the first, wild steps of a run."""
    if len(values) < 4:
        return []
    values = bounded(values)
    blocks = blocks_of(values, min(len(values), _BLOCK_SIZE))
    level = blocks.per_reading(blocks.level)
    candidates = np.flatnonzero(values - level > 3 * np.abs(level))
    tallest = candidates[np.argsort(level[candidates] - values[candidates], kind="stable")[:_MOST_CANDIDATES]]
    found: list[Excursion] = []
    for index in np.sort(tallest).tolist():
        spike = _spike(values, index, factor)
        if spike is None or (index < settling and spike.size < _BEYOND_ANY_HABIT):
            continue
        if found and index - (found[-1].stop or index) < 2:
            found[-1] = max(found[-1], spike, key=lambda e: e.size)._replace(start=found[-1].start, stop=spike.stop)
        elif index >= min(settling, 3):
            found.append(spike)
    return _beyond_habit(found)


def _spike(values: Floats, index: int, factor: float) -> Excursion | None:
    before = values[max(index - _BLOCK_SIZE, 0) : index]
    near = before if len(before) >= 5 else values[: index + _BLOCK_SIZE]
    around = _logs(values[max(index - _HISTORY, 0) : index + _HISTORY])
    old = _level(median(near), near, spread(near), min(noise(around), spread(around)), median(values[:3]))
    rise = float(values[index]) - old.base
    is_tall = rise >= (factor - 1) * old.unit and (rise >= 0.1 * old.progress or rise >= 1000 * old.unit)
    quiet = 60 * old.scatter if len(before) >= 20 else 50 * float(np.ptp(before)) if len(before) >= 4 else np.inf
    stands_alone = rise >= max((factor / 6 - 1) * old.unit, quiet, 0.25 * old.progress)
    if not (is_tall or stands_alone) or old.is_chance(float(values[index]), sigmas=7 if len(around) > 40 else 9):
        return None
    after = values[index + 1 : index + 11]
    if len(after) and after.min() - old.base > rise / 5:
        return None
    return Excursion(index, index, index + 1 if len(after) else None, old.base, min(rise / old.unit, 1e300))
