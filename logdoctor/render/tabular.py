"""CSV and JSON Lines, for the readings and for a sweep's table."""

import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

_ROWS_AT_ONCE = 50_000


def _as_text(cell: object) -> object:
    """A spreadsheet runs a cell that starts like a formula."""
    is_formula = isinstance(cell, str) and (
        cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    )
    return f"'{cell}" if is_formula else cell


def csv_text(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([_as_text(cell) for cell in row] for row in rows)
    return text.getvalue()


def _batches(frame: "pd.DataFrame") -> Iterator[list[tuple[object, ...]]]:
    """A missing counter is None. A missing value does not exist: a NaN value was printed as one."""
    for start in range(0, len(frame), _ROWS_AT_ONCE):
        part = frame.iloc[start : start + _ROWS_AT_ONCE]
        columns = [part[name].astype(object).where(part[name].notna(), None).tolist() for name in frame.columns[:-1]]
        yield list(zip(*columns, part["value"].tolist(), strict=True))


def readings_csv(frame: "pd.DataFrame") -> Iterator[str]:
    yield csv_text([list(frame.columns)])
    yield from map(csv_text, _batches(frame))


def readings_jsonl(frame: "pd.DataFrame") -> Iterator[str]:
    names = list(frame.columns)
    for rows in _batches(frame):
        yield "".join(json.dumps(dict(zip(names, map(_strict, row), strict=True))) + "\n" for row in rows)


def _strict(cell: object) -> object:
    return str(cell) if isinstance(cell, float) and not math.isfinite(cell) else cell
