"""Shapes of divergence that need no long history, as in the few lines that people paste.

Each returns the index of the first bad reading, or None.
"""

import numpy as np

from logdoctor.model.arrays import Floats
from logdoctor.rules.common.levels import median, noise, tail_start

_SHORT = 60
_ABSURD = 1e15
_RUNAWAY = 1e4


def is_running_sum(values: Floats) -> bool:
    """Some scripts print the sum of an epoch's losses so far, which rises by about its first value each time."""
    rises = np.diff(values[:2000])
    if len(rises) < 3 or (rises > 0).mean() < 0.8:
        return False
    third = max(len(rises) // 3, 1)
    early, late = median(rises[:third]), median(rises[-third:])
    return bool(late <= 1.5 * early and rises.max() <= 20 * early and early >= 0.05 * values.min() > 0)


def steady_climb(values: Floats, factor: float) -> int | None:
    """Up at every reading, to a height that it never had. The fewer the readings, the further it must go."""
    start = tail_start(np.diff(values) > 0)
    readings, low, high = len(values) - start, max(values[start], median(values[: start + 1][-20:])), values[-1]
    needed = {4: 25 * factor, 5: 5 * factor, 6: 2 * factor}.get(readings, factor)
    if readings < 4 or low <= 0 or high < needed * low or high < 2 * values[: start + 1].max():
        return None
    return max(start + int(np.argmax(values[start:] > 1.25 * low)), 1)


def clean_step(values: Floats, factor: float) -> int | None:
    """From one level to another, with a gap that dwarfs the scatter of the first."""
    if len(values) > _SHORT:
        return None
    for split in range(2, len(values) - 1):
        before, after = values[max(split - 10, 0) : split], values[split:]
        gap, base = after.min() - before.max(), median(before)
        if (
            gap > 20 * np.ptp(before) > 0
            and after.min() - base >= (factor - 1 if split > 2 else 20) * abs(base)
            and after.min() > values[:split].max()
        ):
            return split
    return None


def jump_at_once(values: Floats) -> int | None:
    """An excerpt that opens on the last good reading. The rest must be too even for that one to be chance."""
    rest = values[1:]
    return (
        1 if 4 <= len(rest) < _SHORT and 0 < 20 * values[0] <= rest.min() and 2 * rest.min() >= median(rest) else None
    )


def runaway(values: Floats) -> int | None:
    """A size that no loss has, or a fall without bound, as when a sign or a label is wrong."""
    size = np.abs(values)
    if size[-1] >= _ABSURD and size[-1] >= size[0] / 100:
        return tail_start(size >= min(_ABSURD, 100 * size.min()) if size.min() < _ABSURD else size > 0)
    typical = max(float(size[:3].min()), 1)
    if len(values) >= 4 and (np.diff(values[-4:]) < 0).all() and -values[-1] >= max(_RUNAWAY * typical, 1e6):
        return tail_start(-values >= 10 * typical)
    return None


def worse_than_untrained(values: Floats, interval: int) -> int | None:
    """From its first steps on, the loss is far above where the untrained model began."""
    first, tail = values[0], values[-max(len(values) // 10, 3) :]
    if len(values) < 4 or first <= 0 or np.quantile(tail, 0.25) < 20 * first:
        return None
    is_chance = np.log(median(tail) / first) < 4 * noise(np.log(tail[tail > 0]))
    # A script that divides a running sum by its interval prints a first loss that many times too small.
    is_first_misprinted = 0.2 * interval <= values[1] / first <= 2 * interval and values.max() <= 1.5 * values[1]
    return None if is_chance or is_first_misprinted else int(np.argmax(values > 3 * first))
