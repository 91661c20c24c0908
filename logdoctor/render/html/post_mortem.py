"""The post-mortem: one HTML file that needs nothing else."""

from typing import Any, NamedTuple

from markupsafe import Markup

from logdoctor.model import wording
from logdoctor.render.charts.canvas import Canvas
from logdoctor.render.charts.draw import Painter, legend_label
from logdoctor.render.charts.style import chart_style
from logdoctor.render.charts.svg import inline_svg
from logdoctor.render.html.page import render_page
from logdoctor.render.shorten import shorten_path
from logdoctor.report.charts.model import Chart, Trace
from logdoctor.report.finished import FinishedReport

_WIDTHS = {"wide": 880, "narrow": 360}
"""Scaled down to a phone, the wide drawing would have text too small to read."""

_SOURCE_WIDTH = 24


class Drawing(NamedTuple):
    size: str
    svg: Markup
    left: float
    right: float
    """Where the axis begins and ends, as shares of the width."""


class Figure(NamedTuple):
    name: str
    chart: Chart
    drawings: list[Drawing]
    readings: dict[str, Any]


def render_html(report: FinishedReport) -> str:
    """Returns the page for a report that was finished for others."""
    views = {"whole": report.charts.whole, "close-up": report.charts.close_up} if report.charts else {}
    cited = [row for own in report.excerpts.values() for excerpt in own for row in excerpt.rows if row.is_cited]
    anchors = {row: f"evidence-{number}" for number, row in enumerate(cited, start=1)}
    return render_page(
        "post_mortem",
        report=report,
        figures=[_figure(name, chart) for name, chart in views.items() if chart],
        anchors=anchors,
        # Each link of the chain leads to the first row that it cites.
        targets={link: anchors[row] for row in reversed(cited) for link in row.links},
    )


def _figure(name: str, chart: Chart) -> Figure:
    """Returns a chart drawn at each width, with the readings for its crosshair."""
    drawings = []
    for size, width in _WIDTHS.items():
        with chart_style(f"{name} {size}"):
            canvas = Canvas(width)
            painter = Painter(canvas, chart).paint()
            svg = inline_svg(canvas.finish(painter.y))
        drawings.append(Drawing(size, svg, round(painter.left / width, 5), round(painter.right / width, 5)))
    traces = [_readings(trace) for panel in chart.panels for trace in panel.traces]
    return Figure(name, chart, drawings, {"unit": chart.unit, "span": painter.span, "traces": traces})


def _readings(trace: Trace) -> dict[str, Any]:
    """Returns what the crosshair shows of one trace."""
    return {
        "label": legend_label(trace),
        "source": shorten_path(trace.source, _SOURCE_WIDTH),
        "x": [int(x) if x.is_integer() else x for x in trace.x.tolist()],
        "value": [f"{v:.5g}" if 1e-3 <= abs(v) < 1e5 else wording.number(v) for v in trace.value.tolist()],
        "line": trace.line.tolist(),
    }
