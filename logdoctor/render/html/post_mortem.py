"""The post-mortem: one HTML file that needs nothing else."""

from typing import Any

from logdoctor.model import wording
from logdoctor.render.charts.canvas import new_canvas
from logdoctor.render.charts.draw import Painter, legend_label
from logdoctor.render.html.page import render_page
from logdoctor.render.shorten import shorten_path
from logdoctor.report.charts.model import Chart, Trace
from logdoctor.report.finished import FinishedReport

_WIDTHS = {"wide": 880, "narrow": 360}
"""Scaled down to a phone, the wide drawing would have text too small to read."""

_SOURCE_WIDTH = 24


def render_html(report: FinishedReport) -> str:
    """Returns the page for a report that was finished for others."""
    views = {"whole": report.charts.whole, "close-up": report.charts.close_up} if report.charts else {}
    cited = [row for own in report.excerpts.values() for excerpt in own for row in excerpt.rows if row.is_cited]
    anchors = {row: f"evidence-{number}" for number, row in enumerate(cited, start=1)}
    # Each link of the chain leads to the first row that it cites.
    targets = {link: anchors[row] for row in reversed(cited) for link in row.links}
    figures = [_figure(name, chart) for name, chart in views.items() if chart]
    return render_page("post_mortem", report=report, figures=figures, anchors=anchors, targets=targets)


def _figure(name: str, chart: Chart) -> dict[str, Any]:
    """Returns a chart drawn at each width, with the readings for its crosshair."""
    drawings = []
    for size, width in _WIDTHS.items():
        with new_canvas(width, f"{name} {size}") as canvas:
            painter = Painter(canvas, chart).paint()
            left, right = round(painter.left / width, 5), round(painter.right / width, 5)
            drawings.append({"size": size, "svg": canvas.inline_svg(painter.y), "left": left, "right": right})
    traces = [_readings(trace) for panel in chart.panels for trace in panel.traces]
    readings = {"unit": chart.unit, "span": painter.span, "traces": traces}
    return {"name": name, "chart": chart, "drawings": drawings, "readings": readings}


def _readings(trace: Trace) -> dict[str, Any]:
    """Returns what the crosshair shows of one trace."""
    return {
        "label": legend_label(trace),
        "source": shorten_path(trace.source, _SOURCE_WIDTH),
        "x": [int(x) if x.is_integer() else x for x in trace.x.tolist()],
        "value": [f"{v:.5g}" if 1e-3 <= abs(v) < 1e5 else wording.number(v) for v in trace.value.tolist()],
        "line": trace.line.tolist(),
    }
