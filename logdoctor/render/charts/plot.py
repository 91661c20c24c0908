"""The charts as one picture, to attach to an issue."""

import io
import textwrap
from typing import Literal

from logdoctor.errors import InputError
from logdoctor.pipeline import Analysis
from logdoctor.render.charts.build import build_charts
from logdoctor.render.charts.canvas import Canvas
from logdoctor.render.charts.draw import Painter
from logdoctor.render.charts.model import Chart
from logdoctor.render.charts.style import chart_style
from logdoctor.render.handover import Censor, shorten, shorten_path

_WIDTH = 880
_DOTS_PER_INCH = 130
_BORDER_INCHES = 0.25


def render_plot(analysis: Analysis, kind: Literal["png", "svg"], redact: bool) -> bytes:
    censor = Censor.of(analysis, redact)
    charts = build_charts(analysis, censor)
    if charts is None:
        raise InputError("nothing to chart: the log shows no loss, grad norm, loss scale, learning rate or step time")
    with chart_style("plot"):
        canvas = Canvas(_WIDTH)
        y = Painter(canvas, charts.whole, _title(canvas, analysis, censor)).paint().y
        y = _key(canvas, charts.whole, y + 12)
        if charts.close_up:
            canvas.text(0, y + 18, "Close-up of the onset", "ink", size=15, weight="bold")
            y = Painter(canvas, charts.close_up, y + 34).paint().y
        canvas.text(0, y + 12, f"Made by logdoctor. {censor.statement().replace('`', '')}", size=10)
        figure = canvas.finish(y + 20)
        picture = io.BytesIO()
        figure.savefig(
            picture,
            format=kind,
            dpi=_DOTS_PER_INCH,
            bbox_inches=figure.bbox_inches.padded(_BORDER_INCHES),
            metadata={"Date": None, "Creator": None} if kind == "svg" else {"Software": None},
        )
    return picture.getvalue()


def _title(canvas: Canvas, analysis: Analysis, censor: Censor) -> float:
    data = analysis.data
    canvas.text(0, 6, f"{data['verdict'].upper()} · {shorten_path(censor.quote(data['sources'][0]), 100)}")
    lines = textwrap.wrap(censor.sentence(data["headline"]), 92, max_lines=3, placeholder=" …")
    for number, line in enumerate(lines):
        canvas.text(0, 28 + 20 * number, line, "ink", size=15, weight="bold")
    return 28 + 20 * len(lines)


def _key(canvas: Canvas, chart: Chart, y: float) -> float:
    for mark in chart.marks:
        place = f"{chart.unit} {'~' if mark.estimated else ''}{mark.x:.0f}"
        canvas.text(0, y, mark.letter, "ink", weight="bold")
        canvas.text(20, y, shorten(f"{place}: {mark.label}", 130), "ink")
        y += 17
    return y
