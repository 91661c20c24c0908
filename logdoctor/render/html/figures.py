"""Charts for a page: drawn at two widths, with the readings for their crosshair."""

from collections.abc import Mapping
from typing import Any

from logdoctor.model import wording
from logdoctor.render.charts.canvas import Canvas, chart_style
from logdoctor.render.charts.draw import Painter, legend_label
from logdoctor.render.shorten import shorten_path
from logdoctor.report.charts.model import Chart, Trace

_WIDTHS = {"wide": 880, "narrow": 360}
"""Scaled down to a phone, the wide drawing would have text too small to read."""

_SOURCE_WIDTH = 24


def figures_of(charts: Mapping[str, Chart | None]) -> list[dict[str, Any]]:
    """Returns what the template's `plot` needs of each chart."""
    return [_figure(name, chart) for name, chart in charts.items() if chart]


def _figure(name: str, chart: Chart) -> dict[str, Any]:
    """Returns a chart drawn at each width, with the readings for its crosshair."""
    drawings = []
    for size, width in _WIDTHS.items():
        with chart_style(f"{name} {size}"):
            canvas = Canvas(width)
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
