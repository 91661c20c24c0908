"""A matplotlib figure that is drawn on from the top down, in points.

The panels share one set of axes and have no ticks of matplotlib's. That is several times faster than a subplot each,
and lets a page's crosshair know exactly where everything is.
"""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from logdoctor.model.arrays import Floats
from logdoctor.render.charts.style import COLOURS, FONT_SIZE

Numbers = Floats | Sequence[float]
_POINTS_PER_INCH = 72


class Canvas:
    def __init__(self, width: float) -> None:
        self.width = width
        self._figure = Figure()
        self._axes = self._figure.add_axes((0, 0, 1, 1))
        self._axes.set_axis_off()

    def line(self, x: Numbers, y: Numbers, colour: str, width: float = 1, **style: Any) -> None:
        """Draws a line in one of the named colours."""
        self._axes.add_artist(Line2D(x, y, color=COLOURS[colour], linewidth=width, clip_on=False, **style))

    def dots(self, x: Numbers, y: Numbers | float, colour: str, marker: str, size: float, **style: Any) -> None:
        """Draws a marker at each point."""
        if len(x):
            y = np.broadcast_to(y, len(x))
            self.line(x, y, colour, linestyle="none", marker=marker, markersize=size, **style)

    def bands(self, spans: Sequence[tuple[float, float]], top: float, bottom: float, colour: str, alpha: float) -> None:
        """Tints each span from `top` to `bottom`."""
        if spans:
            corners = np.array([[(a, top), (b, top), (b, bottom), (a, bottom)] for a, b in spans])
            path = Path.make_compound_path_from_polys(corners)
            patch = PathPatch(path, facecolor=COLOURS[colour], alpha=alpha, linewidth=0, clip_on=False, zorder=0)
            self._axes.add_artist(patch)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        colour: str = "muted",
        align: Literal["left", "center", "right"] = "left",
        size: float = FONT_SIZE,
        **style: Any,
    ) -> None:
        """Writes text with the middle of its line at `y`."""
        self._axes.text(x, y + 0.35 * size, text, color=COLOURS[colour], ha=align, size=size, **style)

    def finish(self, height: float) -> Figure:
        """Returns the figure, cut to its height."""
        self._figure.set_size_inches(self.width / _POINTS_PER_INCH, height / _POINTS_PER_INCH)
        self._axes.set(xlim=(0, self.width), ylim=(height, 0))
        return self._figure
