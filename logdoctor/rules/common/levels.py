"""Robust levels and noise, for losses that may be negative, tiny or wild."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from logdoctor.model.arrays import Floats
from logdoctor.model.timeline import Attempt, Series
from logdoctor.model.vocabulary import Average, Role
from logdoctor.parsing.roles import is_adversarial
from logdoctor.stats.robust import bounded as bounded
from logdoctor.stats.robust import median as median
from logdoctor.stats.robust import noise as noise
from logdoctor.stats.robust import resolution as resolution
from logdoctor.stats.robust import spread as spread
from logdoctor.stats.stretches import runs as runs
from logdoctor.stats.stretches import tail_start as tail_start

_TRAILING_BLOCKS = 5


class Blocks(NamedTuple):
    size: int
    skipped: int
    """Readings before the first block: blocks end with the log."""
    level: Floats
    best: Floats
    """The lowest level that had lasted before each block."""

    def start(self, block: int) -> int:
        return self.skipped + block * self.size

    def per_reading(self, per_block: Floats) -> Floats:
        return np.concatenate([np.full(self.skipped, per_block[0]), np.repeat(per_block, self.size)])


def blocks_of(values: Floats, size: int) -> Blocks:
    skipped = len(values) % size
    level = np.sort(values[skipped:].reshape(-1, size), axis=1)[:, (size - 1) // 2]
    lasting = np.array([np.median(level[: index + 1]) for index in range(min(_TRAILING_BLOCKS - 1, len(level)))])
    if len(level) >= _TRAILING_BLOCKS:
        windows = np.sort(sliding_window_view(level, _TRAILING_BLOCKS), axis=1)[:, _TRAILING_BLOCKS // 2]
        lasting = np.concatenate([lasting, np.minimum.accumulate(windows)])
    return Blocks(size, skipped, level, np.concatenate([level[:1], lasting[:-1]]))


def judged_loss(attempt: Attempt) -> Series | None:
    """The finite readings that speak for the loss. Early in an epoch, a running mean is only a few batches."""
    if attempt.main is None or attempt.main.role not in (Role.LOSS, Role.VAL_LOSS):
        return None
    series = attempt.main.finite
    if series.average is Average.RUNNING and len(series) and not np.isnan(series.batch).all():
        late = series.batch >= np.nanmax(series.batch) / 2
        series = series.take(late) if late.sum() >= 2 else series
    return series if len(series) >= 2 else None


def is_a_game(attempt: Attempt) -> bool:
    """In a GAN or in RL, a loss that wanders is no sign of trouble."""
    names = [series.name for series in attempt.series if series.role is Role.LOSS or "reward" in series.name]
    return any(map(is_adversarial, names))


def was_rate_rising(attempt: Attempt, series: Series, index: int) -> bool:
    for rate in attempt.with_role(Role.LR)[:1]:
        before = rate.value[: rate.count_before(series.point(index)) + 1][-10:]
        return len(before) >= 3 and bool((np.diff(before) >= 0).all() and before[-1] > before[0])
    return False
