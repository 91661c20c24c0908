"""`logdoctor checkpoints`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from logdoctor.cli.common import ExitCode, progress_bar
from logdoctor.render.machine_readable import as_json
from logdoctor.render.terminal.styled import emit, show, width_of


def checkpoints(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Checkpoints, or folders that hold them.")],
    format: Annotated[Literal["text", "json"], typer.Option(help="What goes to stdout.")] = "text",
) -> None:
    """Open saved weights and say which are finite. Exits with 1 if any is non-finite or damaged."""
    from logdoctor.render.terminal.checkpoints import checkpoints_text
    from logdoctor.weights.check import check_save, to_dict
    from logdoctor.weights.find import find_saves

    saves, checked = find_saves(paths), []
    with progress_bar("Checking", sum(len(save.files) for save in saves)) as advance:
        for save in saves:
            checked.append(check_save(save, advance))
    if format == "json":
        emit(as_json(to_dict(checked)), sys.stdout)
    else:
        show(checkpoints_text(checked, width_of(sys.stdout)), sys.stdout)
    raise typer.Exit(ExitCode.RUN_FAILED if any(one.is_bad for one in checked) else ExitCode.FINE)
