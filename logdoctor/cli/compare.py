"""`logdoctor compare`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

import typer

from logdoctor.cli.common import ConfigFile, NoRedact
from logdoctor.config import load_config
from logdoctor.render.files import refuse_outputs, write_atomically
from logdoctor.render.machine_readable import as_json
from logdoctor.render.terminal.styled import emit, show, width_of
from logdoctor.report.audience import Audience


def compare(
    good: Annotated[str, typer.Argument(metavar="GOOD", help="The run that worked: its log, its folder or a URL.")],
    bad: Annotated[str, typer.Argument(metavar="BAD", help="The run that did not.")],
    format: Annotated[Literal["text", "markdown", "json"], typer.Option(help="What goes to stdout.")] = "text",
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write a page with the curves overlaid.")
    ] = None,
    no_redact: NoRedact = False,
    config: ConfigFile = None,
) -> None:
    """Say what differs between two runs: settings, where the curves part, and what only the bad one prints."""
    from logdoctor.comparison.build import compare_runs
    from logdoctor.render.markdown import comparison_markdown
    from logdoctor.render.terminal.comparison import comparison_text
    from logdoctor.report.comparison import FinishedComparison

    refuse_outputs(html, None, [good, bad, *([str(config)] if config else [])])
    draft = compare_runs(good, bad, load_config(config))
    refuse_outputs(html, None, [name for run in draft.runs for name in run.source_names])
    audience = Audience.OTHERS if format == "markdown" else Audience.OWNER
    comparison = FinishedComparison(draft, audience, not no_redact)
    if format == "text":
        show(comparison_text(comparison.data, width_of(sys.stdout)), sys.stdout)
    elif format == "json":
        emit(as_json(comparison.data), sys.stdout)
    else:
        emit(comparison_markdown(comparison).encode(), sys.stdout)
    if html:
        from logdoctor.render.html.comparison import comparison_html

        write_atomically(html, comparison_html(FinishedComparison(draft, Audience.OTHERS, not no_redact)))
