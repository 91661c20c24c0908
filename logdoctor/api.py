"""The Python API."""

import json
import os
from typing import TYPE_CHECKING, Any

from logdoctor.config import load_config
from logdoctor.errors import InputError
from logdoctor.pipeline import read_run
from logdoctor.render.machine_readable import report_json
from logdoctor.report.audience import Audience
from logdoctor.report.finished import Draft, FinishedReport

if TYPE_CHECKING:
    import pandas as pd


class Report:
    """The diagnosis of one run. Get one from `diagnose`."""

    def __init__(self, draft: Draft, redact: bool) -> None:
        self._report = FinishedReport(draft, Audience.OWNER, redact)

    def __repr__(self) -> str:
        return f"<Report {self._report.data['verdict']}: {self._report.data['headline']}>"

    def to_dict(self) -> dict[str, Any]:
        """Exactly what `--format json` prints."""
        return dict(json.loads(report_json(self._report, indent=None)))

    def to_frame(self) -> "pd.DataFrame":
        """One row per reading: source, line, attempt, rank, step, epoch, name, role, value, goal, stands_for_nan."""
        return self._report.readings()


def diagnose(
    *logs: str | os.PathLike[str], config: str | os.PathLike[str] | None = None, redact: bool = True
) -> Report:
    """Diagnoses one run, given as its files, folder or URLs. Raises `InputError` if they cannot be used."""
    if len(logs) == 1 and isinstance(logs[0], list | tuple):
        logs = tuple(logs[0])
    if not logs:
        raise InputError("name at least one log")
    settings = load_config(None if config is None else os.fspath(config))
    return Report(read_run([os.fspath(log) for log in logs], settings), redact)
