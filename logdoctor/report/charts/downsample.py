"""Fewer points that look the same."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from logdoctor.model.arrays import Floats, Ints
from logdoctor.model.vocabulary import Role
from logdoctor.report.charts.model import Trace

_TREND_POINTS = 110
_FEWEST_FOR_A_TREND = 400
_FEWEST_IN_A_MEDIAN = 12
_HOLE_SHARE = 1 / 20
"""A trend breaks where finite readings are missing for this share of the axis."""
_NOISE_SAMPLE = 20_000
_NOISY_SHARE = 0.04
"""A series is noisy if it both rises and falls at this share of its readings."""


def keep_extremes(x: Floats, value: Floats, buckets: int) -> Ints:
    """Returns the indices of the ends and, in each stretch, of the least, the greatest, and the first and last NaN."""
    if len(x) <= 2 * buckets:
        return np.arange(len(x))
    finite = np.isfinite(value)
    first_bad = int(np.argmin(finite))
    kept = [0, len(x) - 1, max(first_bad - 1, 0)]
    low, high = np.where(finite, value, np.inf), np.where(finite, value, -np.inf)
    for start, stop in pairwise(_edges(x, buckets)):
        kept += [start + int(low[start:stop].argmin()), start + int(high[start:stop].argmax())]
        if len(bad := np.flatnonzero(~finite[start:stop])):
            kept += [start + int(bad[0]), start + int(bad[-1])]
    return np.unique(kept)


def downsample(trace: Trace, buckets: int, cited: Floats) -> Trace:
    """Returns the trace with few readings. Those at `cited` stay, so that the crosshair finds them."""
    at_marks = np.flatnonzero(np.isin(trace.x, cited))[:buckets]
    breaks = np.flatnonzero(np.diff(trace.stroke))[:buckets]
    kept = np.unique(np.concatenate([keep_extremes(trace.x, trace.value, buckets), at_marks, breaks, breaks + 1]))
    return replace(trace.take(kept), trend=None if trace.role in (Role.LOSS_SCALE, Role.LR) else _trend(trace))


def _edges(x: Floats, buckets: int) -> list[int]:
    """Returns the bounds of stretches of equal width, or of equal count where the axis runs back and forth."""
    bucket = ((x - x.min()) * (buckets / (np.ptp(x) or 1))).astype(np.int64).clip(max=buckets - 1)
    starts = np.flatnonzero(np.diff(bucket)) + 1
    if len(starts) > 1.5 * buckets:
        starts = np.linspace(0, len(x), buckets, endpoint=False).astype(np.int64)[1:]
    return [0, *starts.tolist(), len(x)]


def _trend(trace: Trace) -> Trace | None:
    """Returns the running median, for a series so noisy that its extremes alone draw a solid band."""
    finite = trace.take(np.isfinite(trace.value))
    if len(finite) < _FEWEST_FOR_A_TREND or not _is_noisy(finite.value):
        return None
    holes = np.diff(finite.x, prepend=finite.x[0]) > np.ptp(finite.x) * _HOLE_SHARE
    finite = replace(finite, stroke=finite.stroke + np.cumsum(holes))
    stretches = list(pairwise(_edges(finite.x, min(len(finite) // _FEWEST_IN_A_MEDIAN, _TREND_POINTS))))
    medians = [np.quantile(finite.value[start:stop], 0.5, method="lower") for start, stop in stretches]
    middles = np.array([(start + stop) // 2 for start, stop in stretches])
    return replace(finite.take(middles), value=np.array(medians))


def _is_noisy(value: Floats) -> bool:
    """Returns whether the values go up and down, once the first quarter with its steep descent is over."""
    sample = value[len(value) // 4 :][:_NOISE_SAMPLE]
    rises, falls = np.mean(sample[1:] > sample[:-1]), np.mean(sample[1:] < sample[:-1])
    return bool(min(rises, falls) > _NOISY_SHARE)
