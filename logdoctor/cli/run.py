"""`logdoctor run`."""

from pathlib import Path
from typing import Annotated

import typer

from logdoctor.cli.common import ConfigFile, NoRedact
from logdoctor.cli.watch import DEFAULT_INTERVAL, Interval, LiveHtml, OnFailure


def run(
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="The job, such as python train.py.")
    ] = None,
    log: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where the log goes. An existing file is never overwritten.")
    ] = None,
    trace_nan: Annotated[
        bool, typer.Option("--trace-nan", help="In a PyTorch job, find the line that makes the first NaN.")
    ] = False,
    trace_from: Annotated[
        int | None, typer.Option(metavar="STEP", min=0, help="Trace only from this step. Implies --trace-nan.")
    ] = None,
    interval: Interval = DEFAULT_INTERVAL,
    exit_on_failure: Annotated[
        bool, typer.Option("--exit-on-failure", help="Stop the job with SIGTERM once failure is certain.")
    ] = False,
    on_failure: OnFailure = None,
    html: LiveHtml = None,
    no_redact: NoRedact = False,
    config: ConfigFile = None,
) -> None:
    """Run a job, keep its log with how it ended, and diagnose it. Exits as the job did."""
    from logdoctor.run.supervise import run_and_watch
    from logdoctor.watch.watcher import Options

    first_traced_step = (trace_from or 1) if trace_nan or trace_from is not None else None
    options = Options(interval, exit_on_failure, on_failure, html, not no_redact, config)
    raise typer.Exit(run_and_watch(command or [], log, first_traced_step, options))
