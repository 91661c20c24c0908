"""CSV and TSV: Lightning's metrics.csv, W&B and TensorBoard exports, and what a spreadsheet makes of them."""

import csv
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from logdoctor.ingest.records import decode
from logdoctor.model.position import position_at
from logdoctor.parsing.metricfiles.cells import ABSENT, AmbiguousComma, Notation, is_number
from logdoctor.parsing.metricfiles.layout import Layout, RowReader, layout_of, metric_in
from logdoctor.parsing.metricfiles.recording import BadMetricFile, Recording

_SEPARATORS = ",;\t|"
_CONSOLE_SEPARATORS = "\t|"
_MOST_TITLE_ROWS = 12
_MOST_LINES_IN_A_ROW = 20
_SAMPLE_ROWS = 500
_HOLDS_A_VALUE = re.compile(r"[:={] ?[-\d'\"]|(?:^| )-?\d+\.\d+(?: |$)|\x1b")
_INVISIBLE = " \t\r\xa0\u200b\ufeff"
# The Trainer's notebook table masks NaN in a way of its own, which its parser knows.
_NOTEBOOK_TABLE = re.compile(r"\s*(?:Step|Epoch)\s*\t\s*Training Loss")


class Header(NamedTuple):
    line: int
    separator: str
    names: tuple[str, ...]


def _lines(data: bytes) -> list[str]:
    text = decode(data)
    return text.split("\n" if "\n" in text else "\r")


def _cells(line: str, separator: str) -> list[str]:
    cells = line.split(separator)
    if '"' in line:
        try:
            bare = line.lstrip("\ufeff").rstrip("\r")
            cells = next(csv.reader([bare], delimiter=separator, skipinitialspace=separator != "\t"))
        except csv.Error:
            return []
    return [cell.strip(_INVISIBLE) for cell in cells]


def _is_blank(line: str) -> bool:
    return not line.strip(_SEPARATORS + _INVISIBLE + '"-:+=')


def find_header(head: bytes) -> Header | None:
    """A row of names, one of them a metric that rules use, over rows that hold numbers."""
    lines = _lines(head)[:200]
    filled = [number for number, line in enumerate(lines) if not _is_blank(line)]
    for order, number in enumerate(filled[:_MOST_TITLE_ROWS]):
        if _NOTEBOOK_TABLE.match(lines[number]):
            return None
        for separator in sorted(_SEPARATORS, key=lines[number].count, reverse=True)[:2]:
            header = Header(number + 1, separator, tuple(_cells(lines[number].lstrip("# "), separator)))
            body = (_cells(lines[below], separator) for below in filled[order + 1 : order + 4])
            if _names_metrics(header.names) and any(len(row) > 1 and _is_row(row, header) for row in body):
                return header
    return None


def _names_metrics(names: tuple[str, ...]) -> bool:
    metrics = [metric_in(name) for name in names if name]
    if len(metrics) < 2 or any(len(name) > 200 or _HOLDS_A_VALUE.search(name) or is_number(name) for name in metrics):
        return False
    return bool(layout_of(names).judged)


def _is_row(cells: Sequence[str], header: Header) -> bool:
    """Rows hold numbers, and one that has a word for its step is a total or a remark."""
    layout = layout_of(header.names)
    counter = layout.step or layout.epoch
    for cell in cells[header.names.index(counter) :][:1] if counter else ():
        if cell.isdecimal():
            return len(cells) > 1
        if cell.lower() not in ABSENT and not is_number(cell.partition("/")[0]):
            return False
    return len(cells) > 1 and any(map(is_number, cells))


def read_delimited(data: bytes, header: Header, name: str) -> Recording | None:
    """None for a console log that merely opens with a table."""
    recording, lines = Recording("csv"), _lines(data)
    layout = layout_of(header.names)
    _check_one_run(header, layout, name)
    if len(lines) > header.line + 1 and _looks_cut(lines[-1], lines[-2], header.separator):
        recording.notes.append("The last row has no line break and looks cut, so it was not read.")
        lines.pop()
    recording.other_lines += range(1, header.line)
    rows = list(_rows(lines, header, recording.other_lines))
    interrupted = rows and any(header.line < line < rows[-1][0] for line in recording.other_lines)
    if not rows or (interrupted and header.separator in _CONSOLE_SEPARATORS):
        return None

    with_commas = (cell for _, cells in rows for cell in cells if "," in cell)
    sample = (cell for _, cells in rows[:: len(rows) // _SAMPLE_ROWS + 1] for cell in cells)
    notation = Notation(chain(islice(with_commas, 20 * _SAMPLE_ROWS), sample))
    reader = RowReader(recording, name)
    for line, cells in rows:
        if any(cells[len(header.names) :]):
            if header.separator in _CONSOLE_SEPARATORS:
                return None
            raise BadMetricFile(
                f"{name}: line {line} has {len(cells)} cells and the header has {len(header.names)}. "
                "If numbers have a decimal comma, save the file with semicolons"
            )
        row = dict(zip(header.names, cells, strict=False))
        try:
            numbers = _numbers(row, layout, notation)
        except ValueError as error:
            if header.separator in _CONSOLE_SEPARATORS and recording.other_lines:
                return None
            raise BadMetricFile(f"{name}: line {line}: {error}") from None
        reader.add(position_at(line), layout, numbers, row)
    recording.note_vanished_loss("empty")
    return recording


def _rows(lines: list[str], header: Header, others: list[int]) -> Iterator[tuple[int, list[str]]]:
    """Each row with its line. The lines that are no rows are added to `others`."""
    at, in_traceback = header.line, False
    while at < len(lines):
        first, (text, at) = at, _record(lines, at, header)
        cells = _cells(text, header.separator)
        if _is_blank(text) or tuple(cells) == header.names:
            continue
        # Indented source code in a traceback can have commas and numbers too.
        in_traceback = text.lstrip().startswith('File "') or (in_traceback and text.startswith(" "))
        if not in_traceback and _is_row(cells, header):
            yield first + 1, cells
        else:
            others += range(first + 1, at + 1)


def _record(lines: list[str], first: int, header: Header) -> tuple[str, int]:
    """Its text and end. A quoted cell may hold line breaks, but a stray quote must not swallow the rows below."""
    if lines[first].count('"') % 2:
        for last in range(first + 1, min(first + _MOST_LINES_IN_A_ROW, len(lines))):
            if lines[last].count('"') % 2:
                joined = " ".join(line.rstrip("\r") for line in lines[first : last + 1])
                if len(_cells(joined, header.separator)) == len(header.names):
                    return joined, last + 1
                break
    return lines[first], first + 1


def _numbers(row: dict[str, str], layout: Layout, notation: Notation) -> dict[str, float]:
    if not notation.decimal_comma:
        with suppress(ValueError):  # most rows hold plain numbers only
            return {column: float(cell) for column, cell in row.items() if cell and column}
    numbers = {}
    for column, cell in row.items():
        is_counter = column in (layout.step, layout.epoch)
        try:
            number = notation.read(cell.partition("/")[0] if is_counter else cell, whole=column == layout.step)
        except AmbiguousComma:
            raise ValueError(f"{cell} may have a decimal or a thousands comma. Save it with decimal points") from None
        if column and number is not None:
            numbers[column] = number
        elif column in layout.judged and cell.lower() not in ABSENT:
            raise ValueError(f"{cell[:40]!r} under {column!r} is not a number")
    return numbers


def _looks_cut(last: str, previous: str, separator: str) -> bool:
    """A cut `2.5e-05` reads as 2.5, so a last cell is doubted if it is far shorter than the one above."""
    cells, whole = _cells(last, separator), _cells(previous, separator)
    if _is_blank(last) or not cells or not whole or not any(map(is_number, cells)):
        return False
    cell, above = cells[-1].lower(), whole[-1].lower()
    if len(cells) != len(whole) or not cell or cell in ("nan", "inf", "-inf"):
        return len(cells) < len(whole)
    lost_exponent = "e-" in above and "e-" not in cell and not cell.startswith("0")
    unfinished = not is_number(cell) or (cell.endswith(".") and not above.endswith("."))
    return is_number(above) and (unfinished or lost_exponent or len(cell) < min(len(above) - 2, 5))


def _check_one_run(header: Header, layout: Layout, name: str) -> None:
    metrics = [metric_in(column) for column in header.names if column in layout.judged]
    for metric in metrics:
        if metrics.count(metric) > 1:
            raise BadMetricFile(f"{name}: several columns hold {metric!r}. If they are runs, export one at a time")
