"""`logdoctor watch`."""

from pathlib import Path
from typing import Annotated

import typer

from logdoctor.cli.common import ConfigFile, ExitCode, NoRedact, exit_code

Interval = Annotated[float, typer.Option(metavar="SECONDS", min=0.01, max=86400, help="Time between updates.")]
ExitOnFailure = Annotated[bool, typer.Option("--exit-on-failure", help="Exit with 1 once failure is certain.")]
OnFailure = Annotated[
    str | None,
    typer.Option(metavar="COMMAND", help="Run this once when failure is certain, with the JSON report on its stdin."),
]
LiveHtml = Annotated[Path | None, typer.Option(metavar="FILE", help="Keep this HTML report up to date.")]
DEFAULT_INTERVAL = 2.0


def watch(
    log: Annotated[str, typer.Argument(metavar="LOG", help="A growing file, or - to pass stdin through to stdout.")],
    interval: Interval = DEFAULT_INTERVAL,
    exit_on_failure: ExitOnFailure = False,
    on_failure: OnFailure = None,
    html: LiveHtml = None,
    no_redact: NoRedact = False,
    config: ConfigFile = None,
) -> None:
    """Follow a live run, announce what goes wrong, and print the report at its end."""
    from logdoctor.watch.start import watch_run
    from logdoctor.watch.watcher import Options

    verdict = watch_run(log, Options(interval, exit_on_failure, on_failure, html, not no_redact, config))
    raise typer.Exit(ExitCode.INTERRUPTED if verdict is None else exit_code({verdict}))
