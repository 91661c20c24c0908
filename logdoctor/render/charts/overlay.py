"""The loss curves of many runs on one pair of axes, as paths in a box that a page can stretch to any width."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.ticker import MaxNLocator

from logdoctor.model.arrays import Floats
from logdoctor.model.vocabulary import Role
from logdoctor.render.charts.scale import Scale, Ticks, scale_for

_BOX = 1000
_HEADROOM = 0.06


class Path(NamedTuple):
    run: int
    line: str
    died: tuple[float, float] | None
    """Where the loss stops being finite, in per cent of the box."""


class Overlay(NamedTuple):
    paths: list[Path]
    kind: str
    clipped: bool
    x_ticks: Ticks
    y_ticks: Ticks


def overlay(curves: Sequence[Sequence[tuple[float, float]]]) -> Overlay | None:
    """Returns the paths and ticks, or None if no run has a finite loss."""
    arrays = {run: np.array(curve, np.float64) for run, curve in enumerate(curves) if curve}
    finite = [own for points in arrays.values() if len(own := points[np.isfinite(points[:, 1]), 1])]
    if not finite:
        return None
    values = np.concatenate(finite)
    # One run that blows up to 1e30 must not flatten all the others.
    ceiling = 2 * min(float(np.quantile([abs(own[0]) for own in finite], 0.9, method="lower")), 1e300)
    ceiling = max(ceiling, 2 * min(float(np.quantile(np.abs(values), 0.75, method="lower")), 1e300))
    scale = scale_for(values[np.abs(values) <= ceiling], Role.LOSS)
    steps = np.concatenate([points[:, 0] for points in arrays.values()])
    start, width = float(steps.min()), float(np.ptp(steps)) or 1
    paths = [_path(run, (points[:, 0] - start) / width, points[:, 1], scale, ceiling) for run, points in arrays.items()]
    ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 5, 10], integer=True).tick_values(start, start + width)).tolist()
    return Overlay(
        paths,
        scale.kind,
        bool((np.abs(values) > ceiling).any()),
        [(round(100 * (tick - start) / width, 2), f"{tick + 0:.0f}") for tick in ticks if 0 <= tick - start <= width],
        [(round(100 * float(_down(np.array(at), scale)), 2), label) for at, label in scale.ticks],
    )


def _down(heights: Floats, scale: Scale) -> Floats:
    """Returns distances from the top of the box, as shares of it."""
    lowest = min([0, *(at for at, _ in scale.ticks)])
    return np.asarray(_HEADROOM + (1 - heights) / (1 - lowest) * (1 - 1.5 * _HEADROOM))


def _path(run: int, x: Floats, value: Floats, scale: Scale, ceiling: float) -> Path:
    """Returns one run's SVG path. Values beyond `ceiling` run along the edge."""
    finite = np.isfinite(value)
    within = finite & (np.abs(value) <= ceiling)
    y = np.where(value < 0, 1.0, 0.0)
    y[within] = _down(scale.height(value[within]), scale)
    joined = np.concatenate([[False], finite[:-1] & (np.diff(x) >= 0)])
    # A stroke of no length shows as a dot, so that a lone reading is seen.
    line = "".join(
        f" {across * _BOX:.0f} {down * _BOX:.0f}" if join else f"M{across * _BOX:.0f} {down * _BOX:.0f}h0L"
        for across, down, join in zip(x[finite], y[finite], joined[finite], strict=True)
    )
    line = line.replace("LM", "M").removesuffix("L")
    if finite.all():
        return Path(run, line, None)
    first = int(np.argmin(finite))
    return Path(run, line, (round(100 * float(x[first]), 1), round(100 * float(y[max(first - 1, 0)]), 1)))
