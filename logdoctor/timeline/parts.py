"""What one file says about one attempt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from logdoctor.parsing.interpret import Table
from logdoctor.parsing.rows import Floats, Rows, columns, merge, positions
from logdoctor.parsing.vocabulary import NonFinite, Readings, Role
from logdoctor.timeline.attempts import split_attempts
from logdoctor.timeline.events import Event, events_of
from logdoctor.timeline.model import Failure, Series, Skips
from logdoctor.timeline.series import main_series, promote_summaries, series_of, track_of, unmask_zero_losses
from logdoctor.timeline.skips import overflow_rows, skips_of
from logdoctor.timeline.tracebacks import Known, failures_of


@dataclass(frozen=True, eq=False)
class Part:
    source: int
    rank: int | None
    series: list[Series]
    main: Series | None
    track: Series | None
    skips: list[Skips]
    events: list[Event]
    failures: list[Failure]


def parts_of(
    tables: Sequence[Table], source: int, rank: int | None, known: Sequence[Known], roles: Mapping[str, Role]
) -> list[Part]:
    tables = [table if table.rank is not None else table._replace(rank=rank) for table in tables]
    series = unmask_zero_losses(_with_epochs(series_of(tables, source, roles), tables))
    main = main_series(promote_summaries(series))
    track = track_of(main, tables, source)
    events = events_of(tables)
    failures = [
        f if f.rank is not None or f.from_launcher else replace(f, rank=rank)
        for f in failures_of(events, source, known)
    ]
    if main is not None:
        events, failures = _without_titles(events, failures, int(main.position[0]))
    overflows = overflow_rows(tables)

    parts = []
    for low, high in split_attempts(main, events, failures):
        own_events = [event for event in events if low <= event.position < high]
        own_series = [cut for whole in series if (cut := _between(whole, low, high))]
        own_track = _between(track, low, high) if track else None
        skips = []
        if overflows and len(rows := overflows.where((positions(overflows) >= low) & (positions(overflows) < high))):
            reports = np.array([e.position for e in own_events if isinstance(e.means, NonFinite)], np.int64)
            evidence = np.sort(np.concatenate([reports, own_track.position])) if own_track else reports
            skips = skips_of(rows, source, own_track, evidence)
        own_failures = [failure for failure in failures if low <= failure.point.position < high]
        own_main = main_series(promote_summaries(own_series))
        parts.append(Part(source, rank, own_series, own_main, own_track or None, skips, own_events, own_failures))
    return parts


def _between(series: Series, low: int, high: int) -> Series:
    start, stop = np.searchsorted(series.position, [low, high]).tolist()
    return series if stop - start == len(series) else series.take(slice(start, stop))


def _without_titles(events: list[Event], failures: list[Failure], training: int) -> tuple[list[Event], list[Failure]]:
    """A bug report names its NaN or its exception above the log that shows it."""
    events = [
        e
        for e in events
        if e.position > training or not isinstance(e.means, NonFinite) or e.integer("step") is not None
    ]
    return events, [f for f in failures if f.point.position > training or f.is_traceback or not f.exception]


def _with_epochs(found: list[Series], tables: Sequence[Table]) -> list[Series]:
    """Lines such as `Epoch: 3` give the epoch of the readings below them."""
    headers: list[Rows] = [
        table.rows
        for table in tables
        if isinstance(table.rows.means, Readings) and "epoch" in columns(table.rows) and not table.rows.names
        if "step" not in columns(table.rows)
    ]
    if not headers:
        return found
    marks = merge(*headers)
    epochs = np.append(marks["epoch"], np.nan)
    looked_up: dict[int, Floats] = {}
    dated = []
    for series in found:
        if np.isnan(series.epoch).all():
            if id(series.position) not in looked_up:
                looked_up[id(series.position)] = epochs[np.searchsorted(positions(marks), series.position, "right") - 1]
            series = replace(series, epoch=looked_up[id(series.position)])
        dated.append(series)
    return dated
