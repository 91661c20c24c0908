"""`logdoctor scan`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from logdoctor.cli.common import (
    ConfigFile,
    ExitCode,
    FailOn,
    NoRedact,
    RequireFinished,
    exit_code,
    progress_bar,
    stops_short,
)
from logdoctor.errors import InputError
from logdoctor.render.machine_readable import sweep_csv, sweep_json
from logdoctor.render.terminal.styled import emit, show, width_of

_GIGABYTE = 1e9


def scan(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Folders, files, globs or URLs.")],
    format: Annotated[Literal["text", "json", "csv"], typer.Option(help="What goes to stdout.")] = "text",
    best: Annotated[
        str | None, typer.Option(metavar="METRIC", help="Rank the runs by their best value of this.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write an index and each run's post-mortem.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Local processes. Default: one per core.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")] = None,
    max_size: Annotated[float, typer.Option(metavar="GB", min=0, help="List a larger run under errors, unread.")] = 4,
    no_redact: NoRedact = False,
    fail_on: FailOn = "failed",
    require_finished: RequireFinished = False,
    config: ConfigFile = None,
) -> None:
    """Triage many runs: worst first, then what the failures share. Or rank them with --best."""
    from logdoctor.render.terminal.sweep import sweep_text
    from logdoctor.scan.coordinate import Options, scan_runs

    options = Options(html, jobs, scheduler, max_size * _GIGABYTE, not no_redact, config, best)
    sweep, is_complete = scan_runs(paths, options, lambda total: progress_bar("Scanning", total, threshold=1))
    if format == "json":
        emit(sweep_json(sweep), sys.stdout)
    elif format == "csv":
        emit(sweep_csv(sweep).encode(errors="replace"), sys.stdout)
    else:
        show(sweep_text(sweep, width_of(sys.stdout)), sys.stdout)
    if not sweep.runs:
        raise InputError("none of the logs could be read")
    if require_finished and stops_short(run.data for run in sweep.runs):
        raise typer.Exit(ExitCode.RUN_FAILED)
    code = exit_code(set(sweep.verdict_counts), fail_on)
    if code is not ExitCode.RUN_FAILED and not is_complete:
        raise InputError("some runs could not be read, so a failure may have been missed. They are listed as errors")
    raise typer.Exit(code)
