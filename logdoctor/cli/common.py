"""What the commands share: options, exit codes, error lines and progress bars."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from logdoctor.config import load_config
from logdoctor.pipeline import read_run
from logdoctor.render.terminal.styled import show
from logdoctor.report.audience import Audience, Redaction
from logdoctor.report.finished import Draft
from logdoctor.report.schema import ReportData

_LONG_READ_BYTES = 32 << 20


class ExitCode(IntEnum):
    FINE = 0
    RUN_FAILED = 1
    BAD_INPUT = 2
    UNKNOWN = 3
    INTERNAL_ERROR = 4
    INTERRUPTED = 130


Logs = Annotated[
    list[str],
    typer.Argument(metavar="LOG...", help="One run: its log, its several files, its folder, a URL, or - for stdin."),
]
ConfigFile = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="Settings and formats. Default: the nearest logdoctor.toml."),
]
RequireFinished = Annotated[
    bool, typer.Option("--require-finished", help="Exit with 1 also when a log stops short of its end.")
]
NoRedact = Annotated[
    bool,
    typer.Option("--no-redact", help="Keep credentials, and in Markdown and HTML also names, hosts and addresses."),
]
FailOn = Annotated[
    Literal["failed", "degraded", "never"], typer.Option(help="The verdict from which the exit code is 1.")
]


def exit_code(verdicts: set[str], fail_on: FailOn = "failed") -> ExitCode:
    """Returns the exit code for the verdicts of one or more runs."""
    failing = {"failed": ("failed",), "degraded": ("failed", "degraded"), "never": ()}[fail_on]
    if not verdicts.isdisjoint(failing):
        return ExitCode.RUN_FAILED
    return ExitCode.UNKNOWN if verdicts == {"unknown"} else ExitCode.FINE


def stops_short(reports: Iterable[ReportData]) -> bool:
    """Returns whether any log ends before its training did, and names each such log on stderr."""
    short = [data for data in reports if not _is_finished(data)]
    for data in short:
        complain(f"{data['sources'][0]}: the log does not show that training finished")
    return bool(short)


def _is_finished(data: ReportData) -> bool:
    """Whether the log says that training finished, or shows the last of the planned steps."""
    last, total = data["attempts"][-1]["last_step"], data["attempts"][-1]["total_steps"]
    return data["ending"]["kind"] == "finished" or bool(last and total and last >= total)


def complain(message: str) -> None:
    """Prints a line on stderr, with credentials masked."""
    show([[("logdoctor: ", "bold"), (Redaction(Audience.OWNER).apply(message), "")]], sys.stderr)


@contextmanager
def progress_bar(description: str, total: int | None, threshold: int = 0) -> Iterator[Callable[[int], None]]:
    """Provides a function that advances a bar. It is drawn at a terminal, once the work is over `threshold`."""
    if not sys.stderr.isatty() or (total is not None and total <= threshold):
        yield lambda amount: None
        return
    from rich.console import Console
    from rich.progress import Progress

    progress = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, auto_refresh=False)
    task = progress.add_task(description, total=total)

    def advance(amount: int) -> None:
        progress.advance(task, amount)
        if total is not None or progress.tasks[0].completed > threshold:
            progress.start()
            progress.refresh()

    try:
        yield advance
    finally:
        progress.live.stop()


def read_with_progress(logs: Sequence[str], config: Path | None) -> Draft:
    """Returns the draft of one run's report, showing a bar while a long log is read."""
    total = sum(map(os.path.getsize, logs)) if all(map(os.path.isfile, logs)) else None
    with progress_bar("Reading", total, _LONG_READ_BYTES) as advance:
        return read_run(logs, load_config(config), advance)
