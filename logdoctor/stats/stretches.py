"""Finds stretches of True in a mask."""

import numpy as np

from logdoctor.model.arrays import Ints, Mask


def runs(mask: Mask) -> list[tuple[int, int]]:
    """Returns the start and stop of each unbroken stretch of True."""
    starts, stops = _edges(mask)
    return list(zip(starts.tolist(), stops.tolist(), strict=True))


def tail_start(mask: Mask) -> int:
    """Returns where the final stretch of True begins, or the length if there is none."""
    return 0 if mask.all() else len(mask) - int(np.argmin(mask[::-1]))


def mostly_true(mask: Mask) -> tuple[Ints, Ints]:
    """Returns the starts and the stops of the stretches of True, joined across each gap that both sides outweigh."""
    starts, stops = _edges(mask)
    if len(starts) < 2:
        return starts, stops
    lengths, gaps = stops - starts, starts[1:] - stops[:-1]
    left, right = _surplus(lengths, gaps)[:-1], _surplus(lengths[::-1], gaps[::-1])[::-1][1:]
    splits = gaps >= np.minimum(left, right)
    return starts[np.append(True, splits)], stops[np.append(splits, True)]


def _edges(mask: Mask) -> tuple[Ints, Ints]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _surplus(lengths: Ints, gaps: Ints) -> Ints:
    """Returns for each stretch the largest excess of True over False in any range that ends with it: a CUSUM."""
    total = np.cumsum(lengths - np.append(0, gaps))
    surplus: Ints = total - np.minimum.accumulate(total - lengths)
    return surplus
