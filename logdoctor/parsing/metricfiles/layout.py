"""What the columns of a table, or the keys of a JSON object, stand for."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePath
from typing import TYPE_CHECKING

import numpy as np

from logdoctor.model.arrays import Floats, Ints
from logdoctor.model.names import names_validation, words_of
from logdoctor.model.vocabulary import Role
from logdoctor.parsing.metricfiles.cells import INVISIBLE, Column
from logdoctor.parsing.metricfiles.recording import BadMetricFile, Recording
from logdoctor.parsing.pairs import counter_of
from logdoctor.parsing.roles import role_of

if TYPE_CHECKING:
    import pandas as pd

_JUDGED = (Role.LOSS, Role.VAL_LOSS, Role.GRAD_NORM)
_METRIC_NAMES = ("key", "tag", "metric", "metric name", "name", "variable")
_VALUES = ("value", "metric value")
_SPLITS = ("mode", "split", "phase", "stage", "subset")
_RUNS = ("run", "run id", "run uuid", "run name")
_TOTALS = ("total steps", "max steps")
_ENVELOPE = re.compile(r"__M(?:IN|AX)$")


@dataclass(frozen=True)
class Layout:
    """Each field is the name of the column that has that job, or empty."""

    step: str
    epoch: str
    total: str
    rank: str
    split: str
    run: str
    metric: str
    value: str
    """In the long format a row is one reading, which `metric` names."""
    readings: tuple[str, ...]
    judged: tuple[str, ...]
    """The readings that a verdict rests on."""

    @property
    def labels(self) -> list[str]:
        """The columns of text that say whose readings a row holds."""
        return [column for column in (self.run, self.split, self.metric) if column]

    @property
    def has_distinct_metrics(self) -> bool:
        """Whether no two columns hold the same metric."""
        return len(set(map(metric_in, self.readings))) == len(self.readings)


def metric_in(column: str) -> str:
    """W&B heads a column `run name - metric`."""
    return column.rpartition(" - ")[2]


def _counter(column: str) -> str:
    kind, subject = counter_of(metric_in(column)) or ("", "")
    return kind if role_of(subject) is Role.OTHER else ""


@lru_cache(maxsize=256)
def layout_of(columns: tuple[str, ...]) -> Layout:
    spelt = {" ".join(words_of(column)): column for column in reversed(columns)}
    kinds = {column: _counter(column) for column in columns if not _ENVELOPE.search(column)}

    def named(choices: tuple[str, ...]) -> str:
        return next((spelt[choice] for choice in choices if choice in spelt), "")

    def counting(*wanted: str) -> str:
        def preference(column: str) -> tuple[bool, bool, int, bool]:
            counts_calls = metric_in(column) == "_step"  # W&B's count of calls of log(), not the trainer's step
            return names_validation(column), counts_calls, wanted.index(kinds[column]), "step" not in column.lower()

        return min((column for column, kind in kinds.items() if kind in wanted), key=preference, default="")

    step, epoch, total = counting("global", "step", "batch"), counting("epoch"), named(_TOTALS)
    readings = tuple(column for column, kind in kinds.items() if column and not kind and column != total)
    judged = tuple(column for column in readings if role_of(metric_in(column)) in _JUDGED)
    value = named(_VALUES) if (step or epoch) and not judged else ""
    if value:
        readings = judged = (value,)
    rank, split, run, metric = counting("rank"), named(_SPLITS), named(_RUNS), named(_METRIC_NAMES)
    return Layout(step, epoch, total, rank, split, run, metric, value, readings, judged)


class RowReader:
    """Turns rows into readings, and refuses a file that mixes runs."""

    def __init__(self, recording: Recording, file: str) -> None:
        self._recording, self._file = recording, file
        # TensorBoard's export has the metric only in its name: run-NAME-tag-METRIC.csv
        self._unnamed = PurePath(file).name.rpartition("-tag-")[2].removesuffix(".csv")
        self._run: object = None

    def add(self, position: int, layout: Layout, numbers: Mapping[str, float], row: Mapping[str, object]) -> None:
        """Adds one row. `numbers` has the cells of `row` that hold one."""
        step, epoch = numbers.get(layout.step, math.nan), numbers.get(layout.epoch, math.nan)
        self._recording.total = numbers.get(layout.total, self._recording.total)
        for column, name in self._metric_names(layout, row, numbers.get(layout.rank)).items():
            if column in numbers:
                self._recording.add(position, name, numbers[column], step, epoch)

    def add_alike(
        self, positions: Ints, layout: Layout, columns: Mapping[str, Floats], row: Mapping[str, object]
    ) -> None:
        """Adds rows that have the same labels, rank and total as `row`, which was added before."""
        absent = np.full(len(positions), np.nan)
        steps, epochs = columns.get(layout.step, absent), columns.get(layout.epoch, absent)
        rank = float(columns[layout.rank][0]) if layout.rank in columns else None
        for column, name in self._metric_names(layout, row, rank).items():
            if column in columns:
                self._recording.extend(positions, name, columns[column], steps, epochs)

    def add_columns(
        self, positions: Ints, layout: Layout, columns: Mapping[str, Column], cells: "pd.DataFrame"
    ) -> None:
        """Adds many rows at once. `cells` has those to add, indexed by their place in `positions` and `columns`."""
        absent = np.full(len(positions), np.nan)
        steps, epochs, totals, ranks = (
            columns[name].numbers if name else absent for name in (layout.step, layout.epoch, layout.total, layout.rank)
        )
        if len(planned := totals[~np.isnan(totals)]):
            self._recording.total = float(planned[-1])
        labels = cells[layout.labels].fillna("").assign(rank=np.nan_to_num(ranks)[cells.index])
        rows_of: dict[tuple[str, str], list[Ints]] = {}
        for _, alike in labels.groupby(list(labels.columns), sort=False):
            label = {str(name): str(cell).strip(INVISIBLE) for name, cell in alike.iloc[0].items()}
            for column, name in self._metric_names(layout, label, float(label["rank"])).items():
                if len(rows := alike.index[columns[column].has_number[alike.index]].to_numpy()):
                    rows_of.setdefault((name, column), []).append(rows)
        merged = {key: np.sort(np.concatenate(parts)) for key, parts in rows_of.items()}
        for name, column in sorted(merged, key=lambda key: merged[key].min()):
            rows = merged[name, column]
            self._recording.extend(positions[rows], name, columns[column].numbers[rows], steps[rows], epochs[rows])

    def _metric_names(self, layout: Layout, row: Mapping[str, object], rank: float | None) -> dict[str, str]:
        """Returns the metric that each column of readings holds, given a row's run, split, metric and rank."""
        if layout.run and (run := row.get(layout.run)):
            if self._run not in (None, run):
                raise BadMetricFile(f"{self._file}: {layout.run!r} names several runs. Save one run per file")
            self._run = run
        prefix = f"{split}/" if layout.split and names_validation(split := str(row.get(layout.split))) else ""
        suffix = f" (rank {rank:.0f})" if rank else ""
        if layout.value:
            return {layout.value: f"{prefix}{row.get(layout.metric) or self._unnamed}{suffix}"}
        return {column: prefix + metric_in(column) + suffix for column in layout.readings}
