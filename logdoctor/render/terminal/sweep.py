"""A sweep as a table for the terminal."""

import os
from collections.abc import Iterator

from logdoctor.model import wording
from logdoctor.render import facts
from logdoctor.render.terminal.styled import Styled, bullets, columns, spaced, wrapped
from logdoctor.report.sweep import Sweep, SweepRun

_HEADINGS = ("Run", "Verdict", "Cause", "Onset", "Last good")


def sweep_text(sweep: Sweep, width: int) -> Iterator[Styled]:
    """Yields the count of each verdict, the table of runs, what the failures share, and the errors."""
    tally = ", ".join(f"{count} {verdict}" for verdict, count in sweep.verdict_counts.items()) or "none read"
    where = f" in {sweep.folder}" if sweep.folder else ""
    title = wrapped(f"{wording.count(len(sweep.runs), 'run')}{where}: {tally}", width, style="bold")
    rows = [_HEADINGS, *(_cells(run, sweep.folder) for run in sweep.runs)]
    errors = [f"{source}: {message}" for source, message in sweep.errors]
    shared = bullets("What the failures share", sweep.shared, width)
    yield from spaced(title, columns(rows, width) if sweep.runs else [], shared, bullets("Errors", errors, width))


def _cells(run: SweepRun, folder: str) -> tuple[str, str, str, str, str]:
    """Returns one run's text for each of the headings."""
    (first, *more), saved = run.data["sources"], run.data["last_good_checkpoint"]
    return (
        first.removeprefix(folder) + (f" +{len(more)}" if more else ""),
        run.data["verdict"],
        run.data["root_cause"] or "",
        facts.step_text(*run.onset) if run.onset else "",
        os.path.basename(saved["path"] or "") or facts.checkpoint_place(saved) if saved else "",
    )
