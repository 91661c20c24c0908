"""A sweep as a table for the terminal."""

import os
from collections.abc import Iterator

from logdoctor.model import wording
from logdoctor.render import facts
from logdoctor.render.shorten import shorten_path
from logdoctor.render.terminal.styled import VERDICT_STYLES, Styled, bullets, wrapped
from logdoctor.report.sweep import Sweep, SweepRun

_HEADINGS = ("Run", "Verdict", "Cause", "Onset", "Last good")
_COLUMN_GAP = 2
_NARROWEST_CHECKPOINT = 14


def sweep_text(sweep: Sweep, width: int) -> Iterator[Styled]:
    """Yields the count of each verdict, the table of runs, what the failures share, and the errors."""
    tally = ", ".join(f"{count} {verdict}" for verdict, count in sweep.verdict_counts.items()) or "none read"
    where = f" in {sweep.folder}" if sweep.folder else ""
    yield from wrapped(f"{wording.count(len(sweep.runs), 'run')}{where}: {tally}", width, style="bold")
    if sweep.runs:
        yield from ([], *_table(sweep, width))
    errors = [f"{source}: {message}" for source, message in sweep.errors]
    for heading, texts in (("What the failures share", sweep.shared), ("Errors", errors)):
        if texts:
            yield from ([], *bullets(heading, texts, width))


def _table(sweep: Sweep, width: int) -> Iterator[Styled]:
    """Yields a line for each run. Only the checkpoint's name is ever cut."""
    rows = [_HEADINGS, *(_cells(run, sweep.folder) for run in sweep.runs)]
    *sizes, _ = (max(map(len, column)) + _COLUMN_GAP for column in zip(*rows, strict=True))
    room = max(width - sum(sizes), _NARROWEST_CHECKPOINT)
    for row in rows:
        name, verdict, cause, onset, checkpoint = row
        cells = [*map(str.ljust, (name, verdict, cause, onset), sizes), shorten_path(checkpoint, room)]
        styles = ["bold"] * len(row) if row is _HEADINGS else ["", VERDICT_STYLES[verdict], "", "", "dim"]
        yield list(zip(cells, styles, strict=True))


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
