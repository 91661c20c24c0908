"""Turns a run's timeline and findings into charts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logdoctor.model.arrays import Floats
from logdoctor.model.findings import Finding, Kind
from logdoctor.model.position import OFFSET_BITS
from logdoctor.model.timeline import Attempt, Series
from logdoctor.model.vocabulary import Role
from logdoctor.pipeline import Analysis
from logdoctor.render.charts.axis import STEP, Axis
from logdoctor.render.charts.choose import Choice, Metric, choose
from logdoctor.render.charts.downsample import downsample
from logdoctor.render.charts.marks import events_of, marks_of
from logdoctor.render.charts.model import Chart, Charts, Events, Panel, Span, Trace
from logdoctor.render.facts import letter
from logdoctor.render.handover import Censor, shorten, shorten_path

_BUCKETS_IN_ALL = 3600
_MOST_BUCKETS = 450
_READINGS_BEFORE, _READINGS_AFTER = 30, 20


def build_charts(analysis: Analysis, censor: Censor) -> Charts | None:
    """None if the log has nothing to chart."""
    choice = choose(analysis)
    parts = [part for metrics in choice.panels.values() for metric in metrics for part in metric.parts]
    if not parts:
        return None
    axis = Axis(parts)
    panels = _panels(choice.panels, axis, analysis, censor)
    if not panels:
        return None
    marks = marks_of(analysis, axis, censor)
    events = events_of(analysis, axis)
    read = np.unique(np.concatenate([trace.x for panel in panels for trace in panel.traces]))
    places = np.concatenate([read[[0, -1]], [mark.x for mark in marks], events.skipped, events.saved])
    span = float(places.min()), float(places.max())
    gaps = _gaps(np.union1d(read, events.skipped), span) if axis.unit == STEP else []
    if any(mark.estimated and mark.x < read[0] for mark in marks):
        gaps.insert(0, (span[0], float(read[0])))
    full = Chart(axis.unit, span, panels, marks, events, gaps)
    close_up = _close_up(full, choice, axis, analysis, censor)
    return Charts(_view(full, span), close_up, [censor.quote(name) for name in choice.left_out])


def _close_up(full: Chart, choice: Choice, axis: Axis, analysis: Analysis, censor: Censor) -> Chart | None:
    """Of the troubled attempt alone, since another's readings at the same steps would hide what happened."""
    root = analysis.judgement.root
    if root is None or (root.is_ending and root.kind is not Kind.NUMERIC):
        return None
    own = {title: _of_attempt(metrics, root.attempt) for title, metrics in choice.panels.items()}
    in_chain = {letter(index) for index in range(len(analysis.data["chain"]))}
    troubled = full._replace(
        panels=_panels(own, axis, analysis, censor),
        marks=[mark for mark in full.marks if mark.letter in in_chain],
        events=full.events._replace(restarts=np.empty(0)),
    )
    window = _close_up_span(root, analysis, axis, troubled)
    return _view(troubled, window) if window else None


def _of_attempt(metrics: list[Metric], number: int) -> list[Metric]:
    return [metric._replace(parts=[part for part in metric.parts if part[0].number == number]) for metric in metrics]


def _panels(chosen: dict[str, list[Metric]], axis: Axis, analysis: Analysis, censor: Censor) -> list[Panel]:
    panels = (_panel(title, metrics, axis, analysis, censor) for title, metrics in chosen.items())
    return [panel for panel in panels if panel.traces]


def _panel(title: str, metrics: list[Metric], axis: Axis, analysis: Analysis, censor: Censor) -> Panel:
    traces: list[Trace] = []
    for style, metric in enumerate(metrics):
        if not metric.parts:
            continue
        label = shorten(censor.quote(metric.name), 32)
        if metric.role is Role.VAL_LOSS and "val" not in label.lower():
            label += " (validation)"
        if metric.rank is not None and sum(other.name == metric.name for other in metrics) > 1:
            label += f", rank {metric.rank}"
        sources = {series.source for _, series in metric.parts}
        named = analysis.sources[min(sources)].name if len(sources) == 1 and analysis.sources[1:] else ""
        source = shorten_path(censor.quote(named), 24)
        traces += [replace(trace, style=style, source=source) for trace in _traces(label, metric, axis) if len(trace)]
    return Panel(title, metrics[0].role, traces)


def _traces(label: str, metric: Metric, axis: Axis) -> Iterator[Trace]:
    """The readings that stood, and those that a restart went back over."""
    places = [axis.of_series(attempt, series) for attempt, series in metric.parts]
    x = np.concatenate(places)
    value = np.concatenate([series.value for _, series in metric.parts])
    line = np.concatenate([series.position >> OFFSET_BITS for _, series in metric.parts])
    part = np.repeat(np.arange(len(places)), [len(own) for own in places])
    stroke = part + np.cumsum(np.diff(x, prepend=x[0]) < 0)
    if metric.role is Role.LOSS_SCALE and all(_only_on_overflow(*part) for part in metric.parts):
        # Between two overflow messages the scale grew back unseen.
        stroke += np.cumsum(np.concatenate([[False], value[1:] > value[:-1]]))
    starts = np.array([*(np.fmin.reduce(own, initial=np.inf) for own in places[1:]), np.inf])
    redone = (x > np.minimum.accumulate(starts[::-1])[::-1][part]) & (axis.unit == STEP)
    whole = Trace(label, metric.role, x, value, line, stroke)
    yield whole.take(~np.isnan(x) & ~redone)
    yield replace(whole.take(redone), label=f"{label} before a restart", abandoned=True)


def _only_on_overflow(attempt: Attempt, series: Series) -> bool:
    return any(len(skips) and skips.position[0] == series.position[0] for skips in attempt.skips)


def _gaps(read: Floats, span: Span) -> list[Span]:
    """Stretches without a reading that are far longer than usual, and wide enough to see."""
    widths = np.diff(read)
    if len(widths) < 4:
        return []
    wide = np.flatnonzero(widths > max(20 * float(np.quantile(widths, 0.75, method="lower")), (span[1] - span[0]) / 40))
    return [(float(read[index]), float(read[index + 1])) for index in wide]


def _close_up_span(root: Finding, analysis: Analysis, axis: Axis, chart: Chart) -> Span | None:
    """Around the first line that shows the trouble, unless the whole chart already shows it large enough."""
    if root.onset is None or not chart.panels:
        return None
    onset = root.onset._replace(step=None) if root.onset_estimated else root.onset
    centre = axis.of_point(analysis.timeline.attempts[root.attempt - 1], onset)
    read = np.unique(np.concatenate([trace.x for trace in chart.panels[0].traces]))
    if centre is None or len(read) < 3:
        return None
    interval = float(np.median(np.diff(read)))
    soon = [mark.x for mark in chart.marks if centre <= mark.x <= centre + 4 * _READINGS_AFTER * interval]
    start, stop = centre - _READINGS_BEFORE * interval, max([centre, *soon]) + _READINGS_AFTER * interval
    near = read[(read >= start) & (read <= stop)]
    if len(near) < 3:
        return None
    start, stop = min(float(near[0]), centre), max([float(near[-1]), *soon])
    return (start, stop) if stop - start < 0.4 * (chart.span[1] - chart.span[0]) else None


def _view(chart: Chart, span: Span) -> Chart:
    """The part of a chart that lies in `span`, with no more points than can be seen."""

    def inside(x: Floats) -> Floats:
        return x[(x >= span[0]) & (x <= span[1])]

    marks = [mark for mark in chart.marks if span[0] <= mark.x <= span[1]]
    gaps = [
        (max(start, span[0]), min(stop, span[1])) for start, stop in chart.gaps if start < span[1] and stop > span[0]
    ]
    cited, gap_ends = np.array([mark.x for mark in marks]), np.array([stop for _, stop in gaps])
    buckets = min(_BUCKETS_IN_ALL // sum(len(panel.traces) for panel in chart.panels), _MOST_BUCKETS)
    panels = []
    for panel in chart.panels:
        traces = [trace.take((trace.x >= span[0]) & (trace.x <= span[1])) for trace in panel.traces]
        traces = [replace(t, stroke=t.stroke + np.searchsorted(gap_ends, t.x, "right")) for t in traces if len(t)]
        if traces:
            panels.append(panel._replace(traces=[_thinned(trace, buckets, cited) for trace in traces]))
    rows, good = chart.events[:3], chart.events.last_good
    skipped, saved, restarts = (_distinct(inside(row), span) for row in rows)
    events = Events(skipped, saved, restarts, good if good is not None and span[0] <= good <= span[1] else None)
    return Chart(chart.unit, span, panels, marks, events, gaps)


def _thinned(trace: Trace, buckets: int, cited: Floats) -> Trace:
    thin = downsample(trace, buckets, cited)
    return replace(thin, trend=None) if trace.role in (Role.LOSS_SCALE, Role.LR) else thin


def _distinct(x: Floats, span: Span) -> Floats:
    """One event for each place that the eye can tell from the next."""
    _, first = np.unique(
        ((x - span[0]) * (_MOST_BUCKETS / (span[1] - span[0] or 1))).astype(np.int64), return_index=True
    )
    return x[first]
