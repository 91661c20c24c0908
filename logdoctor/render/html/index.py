"""The index of a sweep: a sortable table of its runs, under their loss curves in a box that stretches to any width."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logdoctor.model.arrays import Floats
from logdoctor.model.vocabulary import Role
from logdoctor.render.charts.scale import Scale, Ticks, scale_for, step_ticks
from logdoctor.render.html.page import render_page
from logdoctor.report.sweep import WORST_FIRST, Sweep

_BOX = 1000
_HEADROOM, _HEIGHT = 0.06, 0.91
"""The shares of the box above the value axis, and of the axis itself."""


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


def render_index(sweep: Sweep) -> str:
    """Returns the page, which links to each run's post-mortem."""
    overlay = _overlay([run.loss_curve for run in sweep.runs])
    return render_page("index", sweep=sweep, verdicts=WORST_FIRST, overlay=overlay)


def _overlay(curves: Sequence[Sequence[tuple[float, float]]]) -> Overlay | None:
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
    ticks = step_ticks(start, start + width, 5)
    x_ticks = [(round(100 * (tick - start) / width, 2), f"{tick + 0:.0f}") for tick in ticks]
    y_ticks = [(round(100 * (_HEADROOM + depth * _HEIGHT), 2), label) for depth, label in scale.ticks]
    return Overlay(paths, scale.kind, bool((np.abs(values) > ceiling).any()), x_ticks, y_ticks)


def _path(run: int, x: Floats, value: Floats, scale: Scale, ceiling: float) -> Path:
    """Returns one run's SVG path. Values beyond `ceiling` run along the edge."""
    finite = np.isfinite(value)
    within = finite & (np.abs(value) <= ceiling)
    y = np.where(value < 0, 1.0, 0.0)
    y[within] = _HEADROOM + scale.depth(value[within]) * _HEIGHT
    joined = np.concatenate([[False], finite[:-1] & (np.diff(x) >= 0)])
    # A stroke of no length shows as a dot, so that a lone reading is seen.
    line = "".join(
        f" {across * _BOX:.0f} {down * _BOX:.0f}" if join else f"M{across * _BOX:.0f} {down * _BOX:.0f}h0L"
        for across, down, join in zip(x[finite], y[finite], joined[finite], strict=True)
    )
    line = line.replace("LM", "M").removesuffix("L")
    first = int(np.argmin(finite))
    died = round(100 * float(x[first]), 1), round(100 * float(y[max(first - 1, 0)]), 1)
    return Path(run, line, None if finite.all() else died)
