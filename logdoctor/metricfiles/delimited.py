"""CSV and TSV: Lightning's metrics.csv, W&B and TensorBoard exports, and what a spreadsheet makes of them."""

import csv
import io
import math
import re
from pathlib import PurePath
from typing import NamedTuple

from logdoctor.errors import InputError
from logdoctor.ingest.records import decode
from logdoctor.metricfiles.recording import Recording
from logdoctor.parsing.pairs import counter_of
from logdoctor.parsing.roles import role_of
from logdoctor.parsing.vocabulary import NUMBER, Role
from logdoctor.position import position_at

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 12
_NUMBER = re.compile(NUMBER)
_ABSENT = frozenset({"", "-", "–", "—", "none", "null", "n/a", "na", "#n/a", "no log"})
_NAME_COLUMNS = ("name", "key", "tag", "metric")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d+),\d+(?:[eE][-+]?\d+)?")
_SPACED = re.compile(r"(?<=\d)[ \xa0\u202f'’](?=\d{3}\b)")


class Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def _lines(data: bytes) -> list[str]:
    text = decode(data).removeprefix("\ufeff")
    return text.split("\n" if "\n" in text else "\r")


def find_header(head: bytes) -> Header | None:
    """A row of names, one of them a metric that rules use, over rows that are mostly numbers."""
    lines = _lines(head)[:200]
    filled = [number for number, line in enumerate(lines) if line.strip(_SEPARATORS + ' \r"')]
    for order, number in enumerate(filled[:_MOST_TITLE_ROWS]):
        for separator in sorted(_SEPARATORS, key=lines[number].count, reverse=True)[:2]:
            names = _cells(lines[number], separator)
            if sum(map(bool, names)) < 2 or not _names_metrics(names):
                continue
            body = [_cells(lines[below], separator) for below in filled[order + 1 : order + 40]]
            numeric = [
                row for row in body if len(row) > 1 and any(_NUMBER.fullmatch(cell.replace(",", ".")) for cell in row)
            ]
            if numeric and len(numeric) >= 0.6 * len(body):
                return Header(number + 1, separator, names)
    return None


def _cells(line: str, separator: str) -> list[str]:
    try:
        return [
            cell.strip()
            for cell in next(
                csv.reader([line.rstrip("\r")], delimiter=separator, skipinitialspace=separator != "\t"), []
            )
        ]
    except csv.Error:
        return []


def _names_metrics(names: list[str]) -> bool:
    if any(
        len(name) > 200 or re.search(r"[:={] ?[-\d'\"]| -?\d+\.\d+", name) or _NUMBER.fullmatch(name) for name in names
    ):
        return False
    lowered = {name.lower() for name in names}
    is_long = "value" in lowered and any(counter_of(name) for name in names)
    return is_long or any(role_of(_metric(name)) in (Role.LOSS, Role.VAL_LOSS, Role.GRAD_NORM) for name in names)


def _metric(name: str) -> str:
    """W&B heads a column `run name - metric`."""
    return name.rpartition(" - ")[2]


def read_delimited(data: bytes, header: Header, name: str) -> Recording:
    recording = Recording("csv")
    lines = _lines(data)
    if lines[-1].strip() and len(lines) > header.line + 1 and _looks_cut(lines[-1], lines[-2], header.separator):
        recording.notes.append("The last row has no line break and looks cut, so it was not read.")
        lines.pop()
    try:
        reader = csv.reader(
            io.StringIO("\n".join(lines[header.line :])),
            delimiter=header.separator,
            skipinitialspace=header.separator != "\t",
        )
        rows = [(header.line + reader.line_num, [cell.strip() for cell in row]) for row in reader if any(row)]
    except csv.Error as error:
        raise InputError(f"{name}: damaged CSV ({error})") from None
    rows = [(line, row) for line, row in rows if row != header.names]
    for line, row in rows:
        if any(row[len(header.names) :]):
            raise InputError(
                f"{name}: line {line} has {len(row)} cells and the header has {len(header.names)}. "
                "If numbers have a decimal comma, save the file with semicolons"
            )
    _check_one_run(header.names, name)
    columns = _Columns(header, rows, name)
    step, epoch = columns.counter("global", "step", "batch"), columns.counter("epoch")
    lowered = [column.lower() for column in header.names]
    naming = next((lowered.index(word) for word in _NAME_COLUMNS if word in lowered), None)
    for index, column in enumerate(header.names):
        if not column or counter_of(column) or column.endswith(("__MIN", "__MAX")):
            continue
        is_value = lowered[index] == "value"
        for row, value in columns.numbers(index, strict=is_value or role_of(_metric(column)) is not Role.OTHER).items():
            line, cells = rows[row]
            metric = _metric(column) if not is_value else PurePath(name).stem if naming is None else cells[naming]
            recording.add(position_at(line), metric, value, step.get(row, math.nan), epoch.get(row, math.nan))
    return recording


def _looks_cut(last: str, previous: str, separator: str) -> bool:
    cells, whole = _cells(last, separator), _cells(previous, separator)
    return len(cells) < len(whole) or (
        bool(cells[-1:] and cells[-1]) and cells[-1][-1] in "0123456789.e-" and len(cells[-1]) < min(len(whole[-1]), 5)
    )


def _check_one_run(names: list[str], name: str) -> None:
    metrics = [_metric(column) for column in names if " - " in column]
    if len(set(metrics)) < len(metrics):
        raise InputError(f"{name}: the export holds several runs. Export one run at a time")


class _Columns:
    def __init__(self, header: Header, rows: list[tuple[int, list[str]]], name: str) -> None:
        self._header, self._rows, self._name = header, rows, name
        with_comma = [cell for _, row in rows for cell in row if "," in cell]
        self._decimal_comma = any(
            _DECIMAL_COMMA.fullmatch(cell) and not _GROUPED.fullmatch(cell) for cell in with_comma
        )
        self._decimal_point = any("." in cell and _NUMBER.fullmatch(cell) for _, row in rows[:2000] for cell in row)

    def counter(self, *kinds: str) -> dict[int, float]:
        found = [(counter_of(column) or ("",))[0] for column in self._header.names]
        index = next((found.index(kind) for kind in kinds if kind in found), None)
        return {} if index is None else self.numbers(index, strict=False, whole=kinds != ("epoch",))

    def numbers(self, index: int, strict: bool, whole: bool = False) -> dict[int, float]:
        """An empty cell means "not logged". With `strict`, a cell that is no number is an error, not a gap."""
        values = {}
        for row, (line, cells) in enumerate(self._rows):
            cell = cells[index] if index < len(cells) else ""
            if cell.lower() in _ABSENT:
                continue
            try:
                values[row] = float(self._plain(cell, line, whole))
            except ValueError:
                if strict and sum(bool(_NUMBER.match(other)) for other in cells):
                    column = self._header.names[index]
                    raise InputError(
                        f"{self._name}: line {line}: {cell[:40]!r} under {column!r} is not a number"
                    ) from None
        return values

    def _plain(self, cell: str, line: int, whole: bool) -> str:
        cell = _SPACED.sub("", cell.replace("−", "-").removeprefix("'"))
        if whole and re.fullmatch(r"[1-9]\d{0,2}(?:[.,]\d{3})+", cell) and (self._decimal_comma or "," in cell):
            return re.sub(r"[.,]", "", cell)
        if "," not in cell:
            return cell.removeprefix("tensor(").removesuffix(")") if cell.startswith("tensor(") else cell
        if self._decimal_comma:
            return cell.replace(".", "").replace(",", ".")
        if not self._decimal_point and _GROUPED.fullmatch(cell):
            raise InputError(
                f"{self._name}: line {line}: {cell} may have a decimal comma or a thousands comma. Save it with points"
            )
        return cell.replace(",", "") if _GROUPED.fullmatch(cell) else cell
