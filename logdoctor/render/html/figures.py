"""Charts for a page: drawings that need no script, and the readings from which the script draws its own."""

import base64
import json
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from logdoctor.model.arrays import Floats, Ints
from logdoctor.model.vocabulary import Role
from logdoctor.render.charts.canvas import Canvas, chart_style
from logdoctor.render.charts.draw import Painter, ceiling_note, legend_label, legend_of
from logdoctor.render.charts.scale import panel_scale
from logdoctor.render.shorten import shorten_path
from logdoctor.report.charts.downsample import thinned
from logdoctor.report.charts.model import Chart, Panel, Trace

_WIDTHS = {"wide": 880, "narrow": 360}
"""Scaled down to a phone, the wide drawing would have text too small to read."""

_SOURCE_WIDTH = 24

_MOST_READINGS = 200_000
_MOST_PACKED_BYTES = 1_300_000
"""This leaves room for the rest of a page of 2 MB. Values that are printed with 17 digits reach it first."""


class Heading(NamedTuple):
    """What stands above one of the script's panels."""

    title: str
    legend: dict[str, Trace]
    ceiling_note: str
    is_constant: bool


class Figure(NamedTuple):
    name: str
    chart: Chart
    drawings: dict[str, Markup]
    """SVG for each of the widths, for print and for a browser without scripts."""
    headings: list[Heading]
    data: dict[str, Any]
    """What `readings.js` unpacks."""
    kept: int
    """How many of the chart's readings the page holds."""


def figures_of(charts: Mapping[str, Chart | None]) -> list[Figure]:
    """Returns what the template's `plot` needs of each chart."""
    return [_figure(name, chart) for name, chart in charts.items() if chart]


def _figure(name: str, chart: Chart) -> Figure:
    """Returns a chart's drawings, with as many of its readings as a page has room for."""
    drawings = {}
    for size, width in _WIDTHS.items():
        with chart_style(f"{name} {size}"):
            canvas = Canvas(width)
            drawings[size] = canvas.inline_svg(Painter(canvas, chart).paint().y)
    kept = thinned(chart, _MOST_READINGS)
    packed = _packed(kept)
    if len(packed) > _MOST_PACKED_BYTES:
        kept = thinned(chart, kept.reading_count * _MOST_PACKED_BYTES // len(packed))
        packed = _packed(kept)
    events = chart.events
    data = {
        "unit": chart.unit,
        "span": chart.span,
        "panels": [_panel_data(panel) for panel in chart.panels],
        "marks": [mark._asdict() for mark in chart.marks],
        "gaps": chart.gaps,
        "saves": [{"x": x, "path": path} for x, path in zip(events.saved.tolist(), events.saved_paths, strict=True)],
        "lastGood": events.last_good,
        "restarts": events.restarts.tolist(),
        "packed": packed,
    }
    return Figure(name, chart, drawings, [_heading(panel) for panel in chart.panels], data, kept.reading_count)


def _heading(panel: Panel) -> Heading:
    """Returns a panel's title, legend and note."""
    values = np.concatenate([trace.value[np.isfinite(trace.value)] for trace in panel.traces])
    note = "" if panel.ceiling is None else ceiling_note(panel)
    return Heading(panel.title, legend_of(panel), note, is_constant=bool((values == values[:1]).all()))


def _panel_data(panel: Panel) -> dict[str, Any]:
    """Returns what the script needs of a panel, apart from its readings."""
    traces = [
        {
            "label": legend_label(trace),
            "source": shorten_path(trace.source, _SOURCE_WIDTH),
            "style": "abandoned" if trace.abandoned else trace.style,
            "isHeldOut": trace.is_held_out,
            "trend": _trend_data(trace.trend) if trace.trend else None,
        }
        for trace in panel.traces
    ]
    is_log = panel_scale(panel).kind != "linear"
    return {"isLog": is_log, "isLossScale": panel.role is Role.LOSS_SCALE, "ceiling": panel.ceiling, "traces": traces}


def _trend_data(trend: Trace) -> dict[str, Any]:
    """Returns the columns of a running median."""
    return {"x": trend.x.tolist(), "value": trend.value.tolist(), "stroke": trend.stroke.tolist()}


def _packed(chart: Chart) -> str:
    """Returns the chart's long columns of numbers, one to a line, deflated and in base64. It holds no text.

    The skipped steps come first, and then each trace's places, lines, strokes and values.
    """
    columns = [_differences(chart.events.skipped)]
    for trace in chart.traces:
        columns += [_differences(trace.x), _differences(trace.line), _differences(trace.stroke), trace.value.tolist()]
    # JSON spells NaN and Infinity as JavaScript does.
    text = "\n".join(json.dumps(column, separators=(",", ":")).strip("[]") for column in columns)
    return base64.b64encode(zlib.compress(text.encode())).decode()


def _differences(column: Floats | Ints) -> list[float]:
    """Returns each number less the one before it. Those of steps and lines repeat, and so deflate to almost nothing."""
    return list(np.diff(column, prepend=0).tolist())
