"""The Python API."""

import os
from copy import deepcopy
from typing import TYPE_CHECKING, Any

from logdoctor.config import load_config
from logdoctor.errors import InputError
from logdoctor.pipeline import Analysis, open_run
from logdoctor.report.redact import Redactor, map_strings

if TYPE_CHECKING:
    import pandas as pd


class Report:
    """The diagnosis of one run. Get one from `diagnose`."""

    def __init__(self, analysis: Analysis, redact: bool) -> None:
        self._mask = Redactor(identities=False) if redact else str
        self._data = map_strings(analysis.data, self._mask)
        self._timeline = analysis.timeline

    def __repr__(self) -> str:
        return f"<Report {self._data['verdict']}: {self._data['headline']}>"

    def to_dict(self) -> dict[str, Any]:
        """Exactly what `--format json` prints."""
        return dict(deepcopy(self._data))

    def to_frame(self) -> "pd.DataFrame":
        """One row per reading: source, line, attempt, rank, step, epoch, name, role, value."""
        from logdoctor.report.frame import readings_frame

        names = {
            series.name: self._mask(series.name) for attempt in self._timeline.attempts for series in attempt.series
        }
        return readings_frame(self._timeline, self._data["sources"], names)


def diagnose(
    *logs: str | os.PathLike[str], config: str | os.PathLike[str] | None = None, redact: bool = True
) -> Report:
    """Diagnoses one run, given as its files, folder or URLs. Raises `InputError` if they cannot be used."""
    if len(logs) == 1 and isinstance(logs[0], list | tuple):
        logs = tuple(logs[0])
    if not logs:
        raise InputError("name at least one log")
    with open_run(
        [os.fspath(log) for log in logs], load_config(None if config is None else os.fspath(config))
    ) as analysis:
        return Report(analysis, redact)
