"""The outputs for programs: JSON, and tables as CSV or JSON Lines."""

import json
import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from logdoctor.report.finished import FinishedReport
from logdoctor.report.schema import SCHEMA_VERSION

if TYPE_CHECKING:
    import pandas as pd

    from logdoctor.report.sweep import Sweep

_ROWS_AT_ONCE = 50_000
_BEFORE_A_FORMULA = r"^(?=[\t\r]|\s*[-=+@])"
_SWEEP_COLUMNS = ("source", "verdict", "root_cause", "onset_step", "exception", "last_good_checkpoint", "headline")


def report_json(report: FinishedReport, indent: int | None = 2) -> str:
    """Returns the JSON report of one run."""
    return json.dumps(report.data, indent=indent, allow_nan=False) + "\n"


def sweep_json(sweep: "Sweep") -> str:
    """Returns the JSON reports of all runs, and the logs that could not be read."""
    runs, errors = [run.data for run in sweep.runs], [error._asdict() for error in sweep.errors]
    return json.dumps({"schema_version": SCHEMA_VERSION, "runs": runs, "errors": errors}, indent=2) + "\n"


def sweep_csv(sweep: "Sweep") -> str:
    """Returns a row for each run, and for each log that could not be read."""
    import pandas as pd

    rows: list[dict[str, object]] = [
        {
            "source": data["sources"][0],
            "verdict": data["verdict"],
            "root_cause": data["root_cause"],
            "onset_step": onset.step if onset else None,
            "exception": data["ending"]["exception"],
            "last_good_checkpoint": saved["path"] if (saved := data["last_good_checkpoint"]) else None,
            "headline": data["headline"],
        }
        for data, onset, *_ in sweep.runs
    ]
    rows += [{"source": source, "verdict": "error", "headline": message} for source, message in sweep.errors]
    return _csv(pd.DataFrame(rows, columns=_SWEEP_COLUMNS, dtype=object), header=True)


def readings_csv(readings: "pd.DataFrame") -> Iterator[str]:
    """Yields CSV in pieces. A missing counter is an empty cell, and a value that was printed as NaN is `nan`."""
    yield _csv(readings.head(0), header=True)
    for part in _in_parts(readings):
        yield _csv(part.assign(value=part["value"].map(repr)), header=False)


def readings_jsonl(readings: "pd.DataFrame") -> Iterator[str]:
    """Yields JSON Lines in pieces. A missing counter is null, and a value that is not finite is a string."""
    for part in _in_parts(readings):
        cells = part.astype(object).where(part.notna(), None)
        cells["value"] = [value if math.isfinite(value) else str(value) for value in part["value"]]
        yield "".join(json.dumps(row) + "\n" for row in cells.to_dict("records"))


def _in_parts(table: "pd.DataFrame") -> Iterator["pd.DataFrame"]:
    """Yields slices of a table, so that its text is never in memory all at once."""
    return (table.iloc[start : start + _ROWS_AT_ONCE] for start in range(0, len(table), _ROWS_AT_ONCE))


def _csv(table: "pd.DataFrame", header: bool) -> str:
    """Returns a table as CSV, with a `'` before any text that a spreadsheet would run as a formula."""
    defused = table.replace(
        {column: _BEFORE_A_FORMULA for column in table.columns if column != "value"}, "'", regex=True
    )
    return defused.to_csv(index=False, header=header, lineterminator="\n")
