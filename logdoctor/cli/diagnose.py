"""`logdoctor diagnose` and `logdoctor export`."""

import json
import sys
from contextlib import ExitStack
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from logdoctor.api import Report
from logdoctor.cli.common import (
    ConfigFile,
    ExitCode,
    FailOn,
    FailOnOption,
    Logs,
    NoRedact,
    complain,
    exit_code,
    reading_progress,
)
from logdoctor.config import load_config
from logdoctor.errors import InputError
from logdoctor.pipeline import Analysis, open_run
from logdoctor.render.files import refuse_overwriting, write_atomically
from logdoctor.render.tabular import readings_csv, readings_jsonl
from logdoctor.render.terminal.report import render_text
from logdoctor.render.terminal.styled import emit, show, width_of


class ReportFormat(StrEnum):
    TEXT = auto()
    MARKDOWN = auto()
    JSON = auto()


class ExportFormat(StrEnum):
    CSV = auto()
    JSONL = auto()


def _read(logs: list[str], config: Path | None, stack: ExitStack) -> Analysis:
    with reading_progress(logs) as advance:
        return stack.enter_context(open_run(logs, load_config(config), advance))


def diagnose(
    logs: Logs,
    format: Annotated[ReportFormat, typer.Option(help="What goes to stdout.")] = ReportFormat.TEXT,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the HTML post-mortem.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the chart, as .png or .svg.")] = None,
    no_redact: NoRedact = False,
    fail_on: FailOnOption = FailOn.FAILED,
    config: ConfigFile = None,
) -> None:
    """Say what went wrong first in one run, how we know, and what to try."""
    if plot and plot.suffix.lower() not in (".png", ".svg"):
        raise InputError(f"{plot}: --plot writes .png or .svg")
    if html and plot and html.resolve() == plot.resolve():
        raise InputError(f"{html}: --html and --plot name the same file")
    outputs, redact = [path for path in (html, plot) if path], not no_redact
    for path in outputs:
        refuse_overwriting(path, [*logs, *([str(config)] if config else [])])
    with ExitStack() as stack:
        analysis = _read(logs, config, stack)
        for path in outputs:
            refuse_overwriting(path, analysis.data["sources"])
        _print(analysis, format, redact)
        if html:
            from logdoctor.render.html.report import render_html

            write_atomically(html, render_html(analysis, redact).encode(errors="replace"))
        if plot:
            _write_plot(analysis, plot, redact)
    sys.exit(exit_code(analysis.data["verdict"], fail_on))


def _print(analysis: Analysis, format: ReportFormat, redact: bool) -> None:
    if format is ReportFormat.JSON:
        emit(json.dumps(Report(analysis, redact).to_dict(), indent=2, allow_nan=False) + "\n", sys.stdout)
    elif format is ReportFormat.MARKDOWN:
        from logdoctor.render.markdown import render_markdown

        emit(render_markdown(analysis, redact).encode(errors="replace"), sys.stdout)
    else:
        show(render_text(analysis, redact, width_of(sys.stdout)), sys.stdout)


def _write_plot(analysis: Analysis, path: Path, redact: bool) -> None:
    from logdoctor.render.charts.plot import render_plot

    try:
        image = render_plot(analysis, "png" if path.suffix.lower() == ".png" else "svg", redact)
    except InputError as error:
        # A log with nothing to chart still has its verdict, and its exit code.
        complain(f"{path} was not written: {error}")
    else:
        write_atomically(path, image)


def export(
    logs: Logs,
    format: Annotated[ExportFormat, typer.Option(help="What goes to stdout.")] = ExportFormat.CSV,
    no_redact: NoRedact = False,
    config: ConfigFile = None,
) -> None:
    """Print every reading of one run: source, line, attempt, rank, step, epoch, name, role, value."""
    with ExitStack() as stack:
        analysis = _read(logs, config, stack)
    frame = Report(analysis, not no_redact).to_frame()
    for text in readings_csv(frame) if format is ExportFormat.CSV else readings_jsonl(frame):
        if not emit(text.encode(errors="replace"), sys.stdout):
            break
    for note in (*analysis.data["notes"], *analysis.data["errors"]):
        complain(note)
    if frame.empty:
        complain("no readings were recognised. `logdoctor formats LOG` shows what was and was not read.")
        raise typer.Exit(ExitCode.UNKNOWN)
