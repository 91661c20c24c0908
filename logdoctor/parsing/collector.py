"""Gathers matches into one table per pattern."""

from collections.abc import Sequence
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logdoctor.ingest import limits
from logdoctor.model.arrays import Ints
from logdoctor.model.vocabulary import COUNTERS, TEXT_FIELDS
from logdoctor.parsing.recognise import Recogniser
from logdoctor.parsing.rows import Rows, merge, rows_from


class Collector:
    def __init__(self, recogniser: Recogniser) -> None:
        self._recogniser = recogniser
        self._singles: dict[tuple[int, tuple[str, ...]], list[Sequence[Any]]] = {}
        self._parts: dict[int, list[Rows]] = {}
        self._blocks: dict[int, list[Rows]] = {}
        self._names: dict[int, set[str]] = {}
        self.too_many_names: set[str] = set()

    def add_row(self, table: int, position: int, fields: dict[str, Any]) -> None:
        self._singles.setdefault((table, tuple(fields)), []).append((position, *fields.values()))

    def add_rows(self, table: int, position: Ints, fields: dict[str, NDArray[Any]]) -> None:
        names = self._names.setdefault(table, set(COUNTERS))
        if not names.issuperset(fields):
            names.update([name for name in fields if name not in names][: limits.SERIES_PER_PATTERN - len(names)])
            if not names.issuperset(fields):
                self.too_many_names.add(self._recogniser.keys[table])
                fields = {name: values for name, values in fields.items() if name in names}
        self._parts.setdefault(table, []).append(rows_from(self._recogniser.patterns[table].means, position, fields))

    def end_block(self) -> None:
        for (table, names), rows in self._singles.items():
            position, *values = zip(*sorted(rows, key=itemgetter(0)), strict=True)
            fields = {
                name: np.array(column, object if name in TEXT_FIELDS else np.float64)
                for name, column in zip(names, values, strict=True)
            }
            self.add_rows(table, np.array(position, np.int64), fields)
        for table, parts in self._parts.items():
            self._blocks.setdefault(table, []).append(merge(*parts))
        self._singles, self._parts = {}, {}

    def tables(self) -> dict[str, Rows]:
        for blocks in self._blocks.values():
            blocks[:] = [merge(*blocks)]
        return {self._recogniser.keys[table]: blocks[0] for table, blocks in sorted(self._blocks.items())}
