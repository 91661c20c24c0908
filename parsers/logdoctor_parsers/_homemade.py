"""What the readers of home-made output share: which rows and which of their values come from a training loop."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from logdoctor.plugin import Role, Rows, changes, role_of

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]

RECURRING = 3
"""So many readings make a series, where nothing else says that they come from a training loop."""


def any_of(rows: Rows, names: Iterable[str]) -> Mask:
    """True for the rows that have one of these fields."""
    found = np.zeros(len(rows), bool)
    for name in names:
        found |= rows.has(name)
    return found


def with_role(rows: Rows, *wanted: Role) -> Mask:
    """True for the rows that have a reading whose name suggests one of these roles."""
    return any_of(rows, (name for name in rows.names if role_of(name) in wanted))


def has_counter(rows: Rows) -> Mask:
    """True for the rows that have a step, a batch or an epoch."""
    return any_of(rows, ("step", "batch", "epoch"))


def moving_names(rows: Rows) -> list[str]:
    """Returns the names that suggest no role, but whose values recur and move as a measurement does, or are NaN."""
    unknown = {name: rows[name][rows.has(name)] for name in rows.names if role_of(name) is Role.OTHER}
    all_nan = [name for name, values in unknown.items() if len(values) and np.isnan(values).all()]
    # One NaN may be a placeholder. Several on one line are how the terms of a loss fail.
    return [name for name, values in unknown.items() if _moves(values) or (name in all_nan and len(all_nan) > 1)]


def _moves(values: Floats) -> bool:
    """Whether the values are neither a count nor a constant."""
    if not np.isfinite(values).all():
        return len(values) >= RECURRING or bool(np.isfinite(values[0]))
    return len(values) >= RECURRING and bool((values != np.round(values)).any() and changes(values)[1:].any())


def shows_training(rows: Rows) -> Mask:
    """True for the rows with a loss or a grad norm or, if none has one, with any value that moves."""
    named = with_role(rows, Role.LOSS, Role.VAL_LOSS, Role.GRAD_NORM)
    return named if with_role(rows, Role.LOSS).any() else named | any_of(rows, moving_names(rows))
