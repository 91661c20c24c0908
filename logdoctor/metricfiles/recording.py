"""Collects a metric file's values into the same tables that parsers give."""

import math
import re
from array import array
from collections.abc import Iterator

import numpy as np

from logdoctor import limits
from logdoctor.ingest.text import Line
from logdoctor.parsing.counters import number_steps
from logdoctor.parsing.roles import role_of
from logdoctor.parsing.rows import Rows, rows_from
from logdoctor.parsing.vocabulary import COUNTERS, TEXT_FIELDS, Finish, Meaning, Readings, Role
from logdoctor.position import line_of, position_at

# Epoch means, the Trainer's final mean, and Megatron's second copy of each curve on an axis of samples.
_SUMMARY = re.compile(r"_epoch$|^train/train_loss$")
_OTHER_AXIS = re.compile(r" vs (?:samples|tokens)$")


class Recording:
    """It can also quote a record, for sources that have no lines to show."""

    def __init__(self, format: str) -> None:
        self.format = format
        self.notes: list[str] = []
        self.records = 0
        self.summaries: set[str] = set()
        self._series: dict[str, tuple[array[int], array[float]]] = {}
        self._events: list[Rows] = []

    def add(self, position: int, name: str, value: float, step: float = math.nan, epoch: float = math.nan) -> None:
        self.records = max(self.records, line_of(position))
        if name not in self._series:
            if _OTHER_AXIS.search(name):
                return
            if len(self._series) >= limits.SERIES_PER_PATTERN and role_of(name) is Role.OTHER:
                note = f"Over {limits.SERIES_PER_PATTERN:,} metrics; the later ones that no rule uses were left out."
                self.notes[:] = dict.fromkeys([*self.notes, note])
                return
            self._series[name] = (array("q"), array("d"))
        places, numbers = self._series[name]
        places.append(position)
        numbers.extend((value, step, epoch))

    def event(self, position: int, means: Meaning) -> None:
        self._events.append(rows_from(means, np.array([position], np.int64), {}))

    def finish(self) -> None:
        self.event(position_at(max(self.records, 1), 1 << 20), Finish())

    def tables(self) -> Iterator[Rows]:
        for name, (places, numbers) in self._series.items():
            value, step, epoch = np.array(numbers).reshape(-1, 3).T.copy()
            shown = f"[{name}]" if name in COUNTERS | TEXT_FIELDS or name.startswith("_") else name.replace("|", "/")
            counters = {key: column for key, column in (("step", step), ("epoch", epoch)) if not np.isnan(column).all()}
            means = Readings(summary=name in self.summaries or bool(_SUMMARY.search(name)))
            yield number_steps(rows_from(means, np.array(places, np.int64), {shown: value, **counters}))
        yield from self._events

    def quote(self, position: int) -> str:
        record = line_of(position)
        values, step = [], math.nan
        for name, (places, numbers) in self._series.items():
            at = int(np.searchsorted(np.frombuffer(places, np.int64), position_at(record)))
            if at < len(places) and line_of(places[at]) == record:
                values.append(f"{name} = {numbers[3 * at]:.7g}")
                step = numbers[3 * at + 1]
        where = "" if math.isnan(step) else f", step {step:.0f}"
        return f"record {record}{where}: {', '.join(values[:8]) or 'end of the run'}"

    def context(self, position: int, around: int) -> list[Line]:
        return [Line(line_of(position), self.quote(position))]

    def between(self, first: int, last: int, most: int) -> list[Line]:
        return self.context(last, 0)
