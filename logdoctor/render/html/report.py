"""The post-mortem: one HTML file that needs nothing else."""

from typing import Any, NamedTuple

from markupsafe import Markup

from logdoctor.model import wording
from logdoctor.model.timeline import Point
from logdoctor.pipeline import Analysis
from logdoctor.render.charts.build import build_charts
from logdoctor.render.charts.canvas import Canvas
from logdoctor.render.charts.draw import Painter
from logdoctor.render.charts.marks import point_of_link
from logdoctor.render.charts.model import Chart, Trace
from logdoctor.render.charts.style import chart_style
from logdoctor.render.charts.svg import inline_svg
from logdoctor.render.excerpts import Excerpt, excerpts_of
from logdoctor.render.facts import letter
from logdoctor.render.handover import Censor
from logdoctor.render.html.page import render_page

_WIDTHS = {"wide": 880, "narrow": 360}
"""Scaled down to a phone, the wide drawing would have text too small to read."""

_MOST_FINDINGS = 40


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


class Anchor(NamedTuple):
    id: str
    letters: list[str]


def render_html(analysis: Analysis, redact: bool) -> str:
    excerpts = {index: excerpts_of(analysis.judgement.findings[index], analysis) for index in _shown_findings(analysis)}
    censor = Censor.of(analysis, redact, (row.text for own in excerpts.values() for e in own for row in e.rows))
    data = censor.report(analysis.data)
    charts = build_charts(analysis, censor)
    views = {"whole": charts.whole, "close-up": charts.close_up} if charts else {}
    anchors, targets = _anchors(analysis, excerpts)
    return render_page(
        "report",
        data=data,
        figures=[_figure(name, chart) for name, chart in views.items() if chart],
        left_out=charts.left_out if charts else [],
        excerpts={index: [_censored(excerpt, censor) for excerpt in own] for index, own in excerpts.items()},
        anchors=anchors,
        targets=targets,
        line_counts=[source.lines for source in analysis.sources],
        redaction=censor.statement(),
    )


def _shown_findings(analysis: Analysis) -> list[int]:
    """A crash loop can have thousands. The story's own come first."""
    findings, root = analysis.judgement.findings, analysis.judgement.root

    def rank(index: int) -> tuple[bool, bool]:
        return findings[index].severity == "info", root is None or findings[index].attempt != root.attempt

    return sorted(range(len(findings)), key=rank)[:_MOST_FINDINGS]


def _anchors(
    analysis: Analysis, excerpts: dict[int, list[Excerpt]]
) -> tuple[dict[tuple[int, Point], Anchor], dict[int, str]]:
    """An anchor for each cited row, by finding and first point; and for each link of the chain, the id of its row."""
    links = [point_of_link(link, analysis) for link in analysis.data["chain"]]
    anchors: dict[tuple[int, Point], Anchor] = {}
    targets: dict[int, str] = {}
    for finding, own in excerpts.items():
        for row in (row for excerpt in own for row in excerpt.rows if row.cited):
            places = {point[:2] for point in row.cited}
            citing = [index for index, point in enumerate(links) if point and point[:2] in places]
            anchor = Anchor(f"evidence-{len(anchors) + 1}", [letter(index) for index in citing])
            anchors[finding, row.cited[0]] = anchor
            targets = dict.fromkeys(citing, anchor.id) | targets
    return anchors, targets


def _censored(excerpt: Excerpt, censor: Censor) -> Excerpt:
    return Excerpt(censor.quote(excerpt.source), [row._replace(text=censor.quote(row.text)) for row in excerpt.rows])


def _figure(name: str, chart: Chart) -> Figure:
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
    """What the crosshair shows."""
    return {
        "label": trace.label,
        "source": trace.source,
        "x": [int(x) if x.is_integer() else x for x in trace.x.tolist()],
        "value": [f"{v:.5g}" if 1e-3 <= abs(v) < 1e5 else wording.number(v) for v in trace.value.tolist()],
        "line": trace.line.tolist(),
    }
