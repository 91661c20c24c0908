"""The colours and line styles of charts. A page swaps each colour for the CSS variable of the same name."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style

COLOURS = {
    "paper": "#ffffff",
    "ink": "#1b2027",
    "muted": "#59636f",
    "grid": "#e3e6ea",
    "faded": "#949ca6",
    "failed": "#c0272d",
    "healthy": "#1a7440",
    "series-0": "#1f66c1",
    "series-1": "#c96500",
    "series-2": "#0c8577",
    "series-3": "#8a4fc7",
    "series-4": "#b8407f",
    "series-5": "#77731a",
    "series-6": "#46525f",
}
DASHES: tuple[Any, ...] = (
    "solid",
    (0, (4, 1.5)),
    (0, (1, 1.2)),
    (0, (5, 1.2, 1, 1.2)),
    (0, (8, 2)),
    (0, (2.2, 2.2)),
    (0, (5, 1.2, 1, 1.2, 1, 1.2)),
)
FONT_SIZE = 11.5
CHARACTER_WIDTH = 6.7


@contextmanager
def chart_style(salt: str) -> Iterator[None]:
    """Ignores the user's matplotlibrc, so that the same log gives the same bytes. `salt` seeds an SVG's ids."""
    settings = {
        "font.size": FONT_SIZE,
        "svg.fonttype": "none",
        "svg.hashsalt": salt,
        "text.parse_math": False,
        "text.color": COLOURS["ink"],
        "figure.facecolor": COLOURS["paper"],
        "path.simplify": False,
        "lines.solid_capstyle": "butt",
    }
    with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
        # A metric may be named in any script, and a browser has fonts that matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield
