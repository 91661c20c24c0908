"""Collects a metric file's values into the same tables that parsers give."""

import math
import re
from array import array
from collections.abc import Iterator

import numpy as np

from logdoctor.errors import InputError
from logdoctor.ingest import limits
from logdoctor.ingest.text import Line
from logdoctor.model.position import OFFSET_BITS, line_of, position_at
from logdoctor.model.vocabulary import COUNTERS, TEXT_FIELDS, Finish, Meaning, Readings, Role
from logdoctor.parsing.counters import number_steps
from logdoctor.parsing.roles import role_of
from logdoctor.parsing.rows import Rows, rows_from

# Epoch means, the Trainer's final mean, and Megatron's second copy of each curve on an axis of samples.
_SUMMARY = re.compile(r"_epoch$|^train/train_loss$")
_OTHER_AXIS = re.compile(r" vs (?:samples|tokens)$")

FORMATS = frozenset({"csv", "json", "jsonl", "mlflow", "nvlog.json", "tensorboard", "trainer_state.json"})


class BadMetricFile(InputError):
    """Reading on would risk a wrong value."""


class Recording:
    """It can also quote a record, for sources that have no lines to show."""

    def __init__(self, format: str) -> None:
        self.format = format
        self.notes: list[str] = []
        self.records = 0
        self.summaries: set[str] = set()
        self.total = math.nan
        """The planned number of steps."""
        self.other_lines: list[int] = []
        """Lines of a text file that hold no metrics. A traceback may be among them."""
        self.began = self.ended = math.nan
        """The wall time of the first and the last reading."""
        self._last_step = math.nan
        self._series: dict[str, tuple[array[int], array[float]]] = {}
        self._events: list[Rows] = []

    def add(self, position: int, name: str, value: float, step: float = math.nan, epoch: float = math.nan) -> None:
        self.records = max(self.records, line_of(position))
        self._last_step = step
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

    def finish_if_complete(self) -> None:
        """The Trainer logs its run time once, when it is done."""
        runtimes = [places for name, (places, _) in self._series.items() if name.endswith("train_runtime")]
        losses = [places for name, (places, _) in self._series.items() if name in ("loss", "train/loss")]
        # With `include_num_input_tokens_seen` it logs the run time beside every loss.
        has_summary = any(name.endswith("total_flos") for name in self._series)
        is_done = has_summary and any(all(loss[-1] < runtime[-1] for loss in losses) for runtime in runtimes)
        if is_done or self._last_step >= self.total > 0:
            self.finish()

    def note_vanished_loss(self, blank: str) -> None:
        """pandas and many JSON writers save NaN as nothing, which cannot be told from "not logged"."""
        for name, (places, _) in self._series.items():
            if role_of(name) is Role.LOSS and len(places) > 2:
                lines = np.frombuffer(places, np.int64) >> OFFSET_BITS
                if self.records - lines[-1] > 2 * np.diff(lines).max() + 2:
                    self.notes.append(
                        f"{name} is {blank} after line {lines[-1]} while other metrics go on. "
                        "That was read as not logged, but some programs save NaN this way."
                    )
                    return

    def tables(self) -> Iterator[Rows]:
        for name, (places, numbers) in self._series.items():
            value, step, epoch = np.array(numbers).reshape(-1, 3).T.copy()
            shown = f"[{name}]" if name in COUNTERS | TEXT_FIELDS or name.startswith("_") else name.replace("|", "/")
            counters = {key: column for key, column in (("step", step), ("epoch", epoch)) if not np.isnan(column).all()}
            if self.total > 0 and "step" in counters:
                counters["total"] = np.full(len(step), self.total)
            is_final_mean = name == "train_loss" and "loss" in self._series and len(value) < 3
            means = Readings(summary=is_final_mean or name in self.summaries or bool(_SUMMARY.search(name)))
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
