"""`logdoctor scan`."""

import json
import sys
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from logdoctor.cli.common import ConfigFile, ExitCode, FailOn, FailOnOption, NoRedact, complain, exit_code, progress_bar
from logdoctor.config import load_config
from logdoctor.errors import InputError
from logdoctor.render.files import refuse_overwriting
from logdoctor.render.terminal.styled import emit, show, width_of
from logdoctor.report.schema import SCHEMA_VERSION


class ScanFormat(StrEnum):
    TEXT = auto()
    JSON = auto()
    CSV = auto()


def scan(
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="Folders, files, globs or URLs.")],
    format: Annotated[ScanFormat, typer.Option(help="What goes to stdout.")] = ScanFormat.TEXT,
    html: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write an index and each run's post-mortem.")
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Local processes. Default: one per core.")
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster instead.")] = None,
    max_size: Annotated[float, typer.Option(metavar="GB", min=0, help="List a larger run under errors, unread.")] = 4,
    no_redact: NoRedact = False,
    fail_on: FailOnOption = FailOn.FAILED,
    config: ConfigFile = None,
) -> None:
    """Triage many runs: worst first, then what the failures share."""
    from logdoctor.render.terminal.sweep import sweep_csv, sweep_text
    from logdoctor.scan.discover import find_runs
    from logdoctor.scan.executors import run_locally, run_on_dask
    from logdoctor.scan.results import Sweep
    from logdoctor.scan.work import Job

    table = load_config(config).table
    sweep = Sweep(html, not no_redact)
    runs = find_runs(paths, sweep.add_error)
    if html:
        refuse_overwriting(html / "index.html", (file for run in runs for file in run.files))
    work = [Job(run, str(Path.cwd()), table, not no_redact, html is not None, max_size * 1e9) for run in runs]
    with progress_bar("Scanning", len(work), threshold=1) as advance:
        for outcomes in run_on_dask(work, scheduler) if scheduler else run_locally(work, jobs):
            sweep.add(outcomes)
            advance(1)
    reports, errors = sweep.reports, sweep.errors
    if not reports and not errors:
        raise InputError(f"no logs were found under {', '.join(paths)}")
    sweep.write_index()
    if format is ScanFormat.JSON:
        listed = [{"source": source, "message": message} for source, message in errors]
        emit(
            json.dumps({"schema_version": SCHEMA_VERSION, "runs": reports, "errors": listed}, indent=2) + "\n",
            sys.stdout,
        )
    elif format is ScanFormat.CSV:
        emit(sweep_csv(reports, errors).encode(errors="replace"), sys.stdout)
    else:
        show(sweep_text(reports, errors, width_of(sys.stdout)), sys.stdout)
    if not reports:
        complain("none of the logs could be read")
        raise typer.Exit(ExitCode.BAD_INPUT)
    codes = {exit_code(report["verdict"], fail_on) for report in reports}
    raise typer.Exit(ExitCode.RUN_FAILED if ExitCode.RUN_FAILED in codes else min(codes))
