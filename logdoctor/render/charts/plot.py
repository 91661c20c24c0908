"""The charts as one picture, to attach to an issue."""

import io
import textwrap

from matplotlib.figure import Figure

from logdoctor.render.charts.canvas import Canvas, chart_style
from logdoctor.render.charts.draw import Painter
from logdoctor.render.shorten import shorten, shorten_path
from logdoctor.report.charts.model import Chart
from logdoctor.report.finished import FinishedReport
from logdoctor.report.schema import ReportData

_WIDTH = 880
_DOTS_PER_INCH = 130
_BORDER = 18


def plot_figure(report: FinishedReport) -> Figure | None:
    """Returns the picture, or None if there is nothing to chart."""
    if not (charts := report.charts):
        return None
    with chart_style("plot"):
        canvas = Canvas(_WIDTH)
        y = Painter(canvas, charts.whole, _title(canvas, report.data)).paint().y
        y = _key(canvas, charts.whole, y + 12)
        if charts.close_up:
            canvas.text(0, y + 18, "Close-up", "ink", size=15, weight="bold")
            y = Painter(canvas, charts.close_up, y + 34).paint().y
        canvas.text(0, y + 12, f"Made by logdoctor. {report.redaction_statement.replace('`', '')}", size=10)
        return canvas.finish(y + 20, _BORDER)


def render_plot(report: FinishedReport, kind: str) -> bytes | None:
    """Returns the picture as `png` or `svg`, or None if there is nothing to chart."""
    figure, picture = plot_figure(report), io.BytesIO()
    if figure is None:
        return None
    with chart_style("plot"):
        figure.savefig(picture, format=kind, dpi=_DOTS_PER_INCH, metadata={"Date": None})
    return picture.getvalue()


def _title(canvas: Canvas, data: ReportData) -> float:
    """Paints the verdict and the headline, and returns where they end."""
    canvas.text(0, 6, f"{data['verdict'].upper()} · {shorten_path(data['sources'][0], 100)}")
    lines = textwrap.wrap(data["headline"], 92, max_lines=3, placeholder=" …")
    for number, line in enumerate(lines):
        canvas.text(0, 28 + 20 * number, line, "ink", size=15, weight="bold")
    return 28 + 20 * len(lines)


def _key(canvas: Canvas, chart: Chart, y: float) -> float:
    """Paints what each letter stands for, and returns where that ends."""
    for mark in chart.marks:
        place = f"{chart.unit} {'~' if mark.estimated else ''}{mark.x:.0f}"
        canvas.text(0, y, mark.letter, "ink", weight="bold")
        canvas.text(20, y, shorten(f"{place}: {mark.label}", 130), "ink")
        y += 17
    return y
