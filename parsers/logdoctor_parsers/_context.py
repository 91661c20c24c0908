"""What the parsers of several trainers need from the lines around their own."""

import numpy as np
from numpy.typing import NDArray

from logdoctor.plugin import Rows, Tables

HOME_MADE = "generic.pairs"
"""The table of the `name: value` lines that no pattern claimed."""


def line_above(rows: Rows, marks: Rows) -> NDArray[np.float64]:
    """Returns for each row the line of the nearest mark above it, or NaN."""
    return rows.before(marks.assign(_line=marks.lines), "_line")


def line_below(rows: Rows, marks: Rows) -> NDArray[np.float64]:
    """Returns for each row the line of the nearest mark below it, or NaN."""
    return rows.after(marks.assign(_line=marks.lines), "_line")


def without_counters(rows: Rows) -> Rows:
    """Returns the rows without the counters that were guessed for them, so that their block can give the right ones."""
    return rows.drop("step", "total", "epoch", "epochs", "batch", "batches")


def take_blocks(tables: Tables, headings: Rows, most_lines: int) -> Rows:
    """Takes from the generic reader the lines that stand so close under one of the headings."""
    lines = tables[HOME_MADE]
    return without_counters(tables.take(HOME_MADE, lines.lines - line_above(lines, headings) <= most_lines))


def planned_epochs(rows: Rows, tables: Tables) -> NDArray[np.float64]:
    """Returns for each row the number of epochs in the last dump of settings above it, or NaN."""
    dumps = tables["settings.epochs"]
    return rows.before(dumps.assign(_epochs=np.array(dumps.text("value"), float)), "_epochs")
