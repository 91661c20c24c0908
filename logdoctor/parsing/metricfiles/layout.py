"""What the columns of a table, or the keys of a JSON object, stand for."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import PurePath

from logdoctor.model.names import names_validation, words_of
from logdoctor.model.vocabulary import Role
from logdoctor.parsing.metricfiles.recording import BadMetricFile, Recording
from logdoctor.parsing.pairs import counter_of
from logdoctor.parsing.roles import role_of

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
        # W&B's `_step` counts calls of log(), so the trainer's own step goes first.
        return min(
            (column for column, kind in kinds.items() if kind in wanted),
            key=lambda c: (
                names_validation(c),
                metric_in(c) == "_step",
                wanted.index(kinds[c]),
                "step" not in c.lower(),
            ),
            default="",
        )

    step, epoch, total = counting("global", "step", "batch"), counting("epoch"), named(_TOTALS)
    readings = tuple(column for column, kind in kinds.items() if column and not kind and column != total)
    judged = tuple(column for column in readings if role_of(metric_in(column)) in _JUDGED)
    value = named(_VALUES) if (step or epoch) and not judged else ""
    if value:
        readings = judged = (value,)
    return Layout(
        step,
        epoch,
        total,
        counting("rank"),
        named(_SPLITS),
        named(_RUNS),
        named(_METRIC_NAMES),
        value,
        readings,
        judged,
    )


class RowReader:
    """Turns rows into readings, and refuses a file that mixes runs."""

    def __init__(self, recording: Recording, file: str) -> None:
        self._recording, self._file = recording, file
        # TensorBoard's export has the metric only in its name: run-NAME-tag-METRIC.csv
        self._unnamed = PurePath(file).name.rpartition("-tag-")[2].removesuffix(".csv")
        self._run: object = None

    def add(self, position: int, layout: Layout, numbers: Mapping[str, float], row: Mapping[str, object]) -> None:
        """`numbers` has the cells of `row` that hold one."""
        if layout.run and (run := row.get(layout.run)):
            if self._run not in (None, run):
                raise BadMetricFile(f"{self._file}: {layout.run!r} names several runs. Save one run per file")
            self._run = run
        step, epoch = numbers.get(layout.step, math.nan), numbers.get(layout.epoch, math.nan)
        self._recording.total = numbers.get(layout.total, self._recording.total)
        prefix = f"{split}/" if layout.split and names_validation(split := str(row.get(layout.split))) else ""
        suffix = f" (rank {rank:.0f})" if (rank := numbers.get(layout.rank)) else ""
        for column in layout.readings:
            if column in numbers:
                name = str(row.get(layout.metric) or self._unnamed) if layout.value else metric_in(column)
                self._recording.add(position, prefix + name + suffix, numbers[column], step, epoch)
