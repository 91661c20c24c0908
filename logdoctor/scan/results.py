"""Gathers a sweep's outcomes, worst first, and writes its HTML pages."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from logdoctor.errors import InputError
from logdoctor.render.files import write_atomically
from logdoctor.report.redact import Redactor
from logdoctor.report.schema import ReportData
from logdoctor.scan.common_causes import what_failures_share
from logdoctor.scan.work import Diagnosed, Failed, Outcome

_WORST_FIRST = ("failed", "degraded", "unknown", "healthy")


class Sweep:
    def __init__(self, folder: Path | None, redact: bool) -> None:
        self._folder, self._redact = folder, redact
        self._runs: list[Diagnosed] = []
        self._errors: list[tuple[str, str]] = []
        try:
            if folder:
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot be made ({error.strerror})") from None

    def add(self, outcomes: Iterable[Outcome]) -> None:
        for outcome in outcomes:
            if isinstance(outcome, Failed):
                self.add_error(*outcome)
                continue
            # A hash keeps user names out of file names, and stays the same from one scan to the next.
            name = f"run-{hashlib.sha256(repr(outcome.report['sources']).encode()).hexdigest()[:12]}.html"
            if self._folder:
                write_atomically(self._folder / name, outcome.page.encode(errors="replace"))
            self._runs.append(outcome._replace(page=name))

    def add_error(self, source: str, message: str) -> None:
        mask = Redactor(identities=False) if self._redact else str
        self._errors.append((mask(source), mask(message.removeprefix(f"{source}: "))))

    @property
    def errors(self) -> list[tuple[str, str]]:
        return sorted(self._errors)

    @property
    def reports(self) -> list[ReportData]:
        self._runs.sort(key=lambda run: (_WORST_FIRST.index(run.report["verdict"]), run.report["sources"]))
        return [run.report for run in self._runs]

    def write_index(self) -> None:
        if self._folder:
            from logdoctor.render.html.index import render_index

            shared = what_failures_share(self.reports)
            page = render_index(self._runs, self.errors, shared, self._redact)
            write_atomically(self._folder / "index.html", page.encode(errors="replace"))
