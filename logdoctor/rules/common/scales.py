"""One scaler's history, from its overflow messages or from a printed scale, and the arithmetic of halving."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from logdoctor.model.arrays import Floats, Ints, Mask
from logdoctor.model.timeline import Attempt, Point, whole
from logdoctor.model.vocabulary import Role
from logdoctor.rules.common.levels import tail_start

USUAL_START, HIGHEST_START = 16, 24
"""apex starts at 2^16 and never passes 2^24."""
ZERO = -1075
"""Halving the smallest double, 2^-1074, gives 0."""


def exponent(scale: float) -> int:
    """A message that names no scale counts as one at the usual start."""
    return USUAL_START if math.isnan(scale) else ZERO if scale <= 0 else round(math.log2(min(scale, 1e300)))


class History(NamedTuple):
    scaler: int | None
    source: int
    position: Ints
    scale: Floats
    step: Floats
    skipped: Floats
    at_floor: Mask
    joined: Mask
    """Whether an entry follows the one before with no good step in between."""
    readings_before: Ints
    announced: bool
    """True for overflow messages, False for a scale that is printed now and then."""

    @property
    def last_streak(self) -> int:
        """Where the final entries with no good step between them begin."""
        return max(tail_start(self.joined) - 1, 0)

    def point(self, index: int) -> Point:
        return Point(self.source, int(self.position[index]), whole(self.step[index]))


def histories(attempt: Attempt) -> Iterator[History]:
    for skips in attempt.skips:
        scale, gap = skips.scale, np.diff(skips.step)
        joined = np.zeros(len(skips), bool)
        is_near = np.where(
            np.isnan(gap),
            np.diff(skips.readings_before) <= 1,
            gap <= np.maximum(skips.count[1:], max(attempt.interval or 1, 2)),
        )
        is_lower = (scale[1:] < scale[:-1]) | (scale[1:] == 0) | skips.at_floor[1:] | np.isnan(scale[1:])
        joined[1:] = (is_near & is_lower) | ((scale[1:] == scale[:-1]) & (gap == skips.count[1:]))
        yield History(
            skips.scaler,
            skips.source,
            skips.position,
            scale,
            skips.step,
            skips.count,
            skips.at_floor,
            joined,
            skips.readings_before,
            True,
        )
    if any(not np.isnan(skips.scale).all() for skips in attempt.skips):
        return
    for series in attempt.with_role(Role.LOSS_SCALE):
        series = series.finite
        if len(series):
            scale = series.value
            joined = np.concatenate(
                [[False], (scale[1:] < scale[:-1]) | ((scale[1:] == scale[:-1]) & (scale[1:] == 0))]
            )
            before = (
                np.searchsorted(attempt.track.position, series.position) if attempt.track else np.arange(len(series))
            )
            ones = np.ones(len(series))
            yield History(
                None, series.source, series.position, scale, series.step, ones, ones == 0, joined, before, False
            )
