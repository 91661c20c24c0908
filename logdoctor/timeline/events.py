"""Turns the rows of rare messages into one object each."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from logdoctor.ingest import limits
from logdoctor.model.timeline import whole
from logdoctor.model.vocabulary import TEXT_FIELDS, LineFact, Meaning, Overflow, Readings
from logdoctor.parsing.interpret import Table
from logdoctor.parsing.rows import columns, positions


class Speaker(NamedTuple):
    """Who printed a line, as far as its prefixes say."""

    rank: int | None
    host: str | None
    process: int | None


class Event(NamedTuple):
    position: int
    means: Meaning
    parser: str
    table: int
    fields: dict[str, Any]

    def text(self, name: str) -> str:
        return str(self.fields.get(name, ""))

    def integer(self, name: str) -> int | None:
        return whole(self.fields.get(name, np.nan))

    @property
    def speaker(self) -> Speaker:
        process = self.integer(LineFact.PROCESS)
        return Speaker(self.integer("rank") if process is None else None, self.text("host") or None, process)


def events_of(tables: Iterable[Table]) -> list[Event]:
    events = [
        event
        for index, table in enumerate(tables)
        if not isinstance(table.rows.means, Readings | Overflow)
        for event in _events(table, index)
    ]
    return sorted(events, key=lambda event: event.position)


def _events(table: Table, index: int) -> Iterator[Event]:
    rows, half = table.rows, limits.EVENTS_PER_PATTERN // 2
    order = np.arange(len(rows))
    rows = rows.where((order < half) | (order >= len(rows) - half))
    names = [name for name in columns(rows) if isinstance(name, str)]
    fields = {name: rows.text(name) if name in TEXT_FIELDS else rows[name].tolist() for name in names}
    for row, position in enumerate(positions(rows).tolist()):
        yield Event(position, rows.means, table.parser, index, {name: values[row] for name, values in fields.items()})
