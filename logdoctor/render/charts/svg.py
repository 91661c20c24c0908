"""Makes matplotlib's SVG fit to stand inside a page: small, themed by CSS, and with no ids that could clash."""

import io
import re

from markupsafe import Markup
from matplotlib.figure import Figure

from logdoctor.render.charts.style import COLOURS

_VARIABLES = {colour: f"var(--{name})" for name, colour in COLOURS.items()}


def inline_svg(figure: Figure) -> Markup:
    """Returns a figure as SVG. Matplotlib has escaped all text, so whatever is in angle brackets is its own."""
    written = io.StringIO()
    figure.savefig(written, format="svg", transparent=True, metadata={"Date": None})
    body = written.getvalue().partition("</defs>")[2]
    width, height = figure.get_size_inches() * 72
    opening = f'<svg viewBox="0 0 {width:g} {height:g}" aria-hidden="true">'
    return Markup(opening + re.sub(r"<[^>]*>(?:\s+(?=<))?", lambda tag: _tidy(tag.group()), body))


def _tidy(tag: str) -> str:
    """Returns a tag without ids, fonts and long decimals, and with CSS variables for colours."""
    tag = re.sub(r"\s+", " ", tag.rstrip()).replace("xlink:href", "href")
    tag = re.sub(r'^<g id="[^"]*"', "<g", tag)
    tag = re.sub(r"font-family: [^;\"]*;? ?| transform=\"rotate\(-?0 [^)]*\)\"", "", tag)
    tag = re.sub(r"#[0-9a-f]{6}\b", lambda colour: _VARIABLES.get(colour.group(), colour.group()), tag)
    return re.sub(r"(?<=\d\.\d\d)\d+", "", tag)
