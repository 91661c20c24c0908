"""Finds where a loss leaves its level, for a stretch or for single readings."""

from typing import NamedTuple

import numpy as np

from logdoctor.parsing.rows import Floats
from logdoctor.rules._levels import Blocks, blocks_of, bounded, median, noise, resolution, runs, spread

_BLOCK_SIZE = 25
_MOST_CANDIDATES = 200
_HISTORY = 100
_HABIT = 4
_BEYOND_ANY_HABIT = 1e4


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


def stretches(values: Floats, bar: Bar, from_scratch: bool) -> list[Excursion]:
    values = bounded(values)
    if not from_scratch and _jumps_at_once(values):
        return [Excursion(1, int(np.argmax(values)), None, float(values[0]), float(values.max() / values[0]))]
    blocks = blocks_of(values, int(np.clip(len(values) // 60, 1, _BLOCK_SIZE)))
    rise, opening = blocks.level - blocks.best, float(values[:3].max())
    away = runs(rise > np.maximum(0.25 * np.abs(blocks.best), 0.01 * (opening - blocks.best)))
    away.sort(key=lambda run: -rise[run[0] : run[1]].max())
    found = [e for run in away[:_MOST_CANDIDATES] if (e := _stretch(values, blocks, *run, bar))]
    passing = [
        e for e in found if e.stop is not None and e.stop - e.start > 1 and not _is_settling(e, values, from_scratch)
    ]
    lasting = [e for e in found if e.stop is None]
    if len(passing) >= _HABIT:
        usual = median(np.array([e.size for e in passing]))
        lasting = [
            e
            for e in lasting
            if e.size > 3 * usual or len(values) - e.start > 3 * max((p.stop or 0) - p.start for p in passing)
        ]
    return sorted(_beyond_habit(passing) + lasting)


def _jumps_at_once(values: Floats) -> bool:
    """An excerpt that opens on the last good reading. The rest must be too even for that one to be chance."""
    rest = values[1:]
    return 4 <= len(rest) < 60 and 0 < 20 * values[0] <= rest.min() and 4 * rest.min() >= median(rest)


def _stretch(values: Floats, blocks: Blocks, first: int, past: int, bar: Bar) -> Excursion | None:
    base, levels = float(blocks.best[first]), blocks.level[first:past]
    steep = first + int(np.argmax(levels - base >= min(0.5 * (levels.max() - base), 3 * abs(base))))
    history = values[max(blocks.start(first) - _HISTORY, 0) : max(blocks.start(first), 1)]
    scatter = max(noise(history), spread(history[-20:]) if len(history) > 40 else 0)
    unit = max(abs(base), 4 * scatter, 10 * resolution(history), 1e-300)
    progress = max(float(values[: min(3, len(history))].max()) - base, 0)

    def counts(level: float, readings: int) -> bool:
        rise = level - base
        factor = max(
            bar.factor, 30 if readings < 2 else 20 if bar.is_game else 10 if min(readings + 2, len(history)) < 5 else 0
        )
        if rise >= (factor - 1) * unit and rise >= (0.02 if rise < 100 * unit else 0.001) * progress:
            return True
        if bar.is_game or readings < 3 or len(history) < 8 or rise < 6 * scatter:
            return False
        gave_back = progress >= 0.25 * abs(base) and rise >= max(bar.progress_lost * progress, 0.25 * abs(base))
        jumped = rise >= max((1 if base > 0 else 0.5) * abs(base), 15 * scatter, 0.1 * progress)
        return gave_back or jumped

    readings = (past - first) * blocks.size
    final = median(levels[-3:]) if past == len(blocks.level) else base
    stays = past == len(blocks.level) and counts(final, readings) and counts(float(levels[-1]), readings)
    if not stays and len(history) < 5:
        return None
    if not stays and not counts(float(np.sort(levels)[-min(len(levels), 1 if blocks.size > 2 else 3)]), readings):
        return None
    edge = base + min(0.3 * (levels.max() - base), max(0.5 * unit, 3 * scatter))
    start = _onset(values, blocks, steep, edge)
    end = blocks.start(past)
    peak = start + int(np.argmax(values[start : max(end, start + 1)]))
    back = np.flatnonzero(values[peak:] <= base + 0.3 * (levels.max() - base))
    stop = None if stays else peak + int(back[0]) if len(back) else len(values) - 1
    return Excursion(start, peak, stop, base, min((float(values[peak]) - base) / unit, 1e300))


def _onset(values: Floats, blocks: Blocks, steep: int, edge: float) -> int:
    calm = np.flatnonzero(blocks.level[:steep] <= edge)
    block = int(calm[-1]) + 1 if len(calm) else steep
    low = blocks.start(max(block - 1, 0))
    above = values[low : blocks.start(block + 1)] > edge
    # The split that best separates the readings below the edge from those above it.
    misfits = np.concatenate([[0], np.cumsum(np.where(above, 1, -1))])[:-1]
    return max(low + len(misfits) - 1 - int(np.argmin(misfits[::-1])), 1)


def _is_settling(excursion: Excursion, values: Floats, from_scratch: bool) -> bool:
    return from_scratch and excursion.start < 10 and (excursion.stop or 0) <= max(30, len(values) // 20)


def _beyond_habit(found: list[Excursion]) -> list[Excursion]:
    """What a run does again and again, and always recovers from, is its own noise."""
    if len(found) < _HABIT:
        return found
    usual = median(np.array([excursion.size for excursion in found]))
    return [excursion for excursion in found if excursion.size > min(10 * usual, _BEYOND_ANY_HABIT)]


def spikes(values: Floats, factor: float, from_scratch: bool) -> list[Excursion]:
    if len(values) < 4:
        return []
    values = bounded(values)
    blocks = blocks_of(values, min(len(values), _BLOCK_SIZE))
    level = np.concatenate([np.full(blocks.skipped, blocks.level[0]), np.repeat(blocks.level, blocks.size)])
    candidates = np.flatnonzero(values - level > 3 * np.abs(level))
    tallest = candidates[np.argsort(level[candidates] - values[candidates], kind="stable")[:_MOST_CANDIDATES]]
    found: list[Excursion] = []
    for index in np.sort(tallest).tolist():
        spike = _spike(values, index, factor)
        if spike is None or (from_scratch and index < 10):
            continue
        if found and index - (found[-1].stop or index) < 2:
            found[-1] = max(found[-1], spike, key=lambda e: e.size)._replace(start=found[-1].start, stop=spike.stop)
        else:
            found.append(spike)
    return _beyond_habit(found)


def _spike(values: Floats, index: int, factor: float) -> Excursion | None:
    before = values[max(index - 25, 0) : index]
    near = before if len(before) >= 5 else values[: index + 25]
    base, scatter = median(near), spread(near)
    rise, unit = float(values[index]) - base, max(abs(base), 4 * scatter, 10 * resolution(near), 1e-300)
    progress = max(median(values[:3]) - base, 0)
    is_tall = rise >= (factor - 1) * unit and (rise >= 0.1 * progress or rise >= 1000 * unit)
    stands_alone = len(before) >= 20 and rise >= max(4 * unit, 60 * scatter, 0.25 * progress)
    if not (is_tall or stands_alone):
        return None
    # Small batches give losses that spread over decades.
    wide = values[max(index - _HISTORY, 0) : index + _HISTORY]
    if base > 0 and (wide > 0).mean() > 0.5 and np.log(values[index] / base) < 7 * spread(np.log(wide[wide > 0])):
        return None
    after = values[index + 1 : index + 11]
    if len(after) and after.min() - base > rise / 5:
        return None
    return Excursion(index, index, index + 1 if len(after) else None, base, min(rise / unit, 1e300))
