"""Reduces the lines that an evaluation prints for its batches to one. A batch's loss is not the validation loss."""

import re

import numpy as np

from logdoctor.plugin import Rows
from logdoctor_parsers._homemade import Mask

_NAMES_A_MEAN = re.compile(r"(?i)avg|average|mean")


def in_a_pass(continues: Mask) -> Mask:
    """True for each row of a pass over several batches. `continues` says of each two rows whether they are of one."""
    return np.asarray(np.append(continues, False) | np.append(False, continues))


def pass_results(rows: Rows, continues: Mask) -> Rows:
    """Returns the last row of each pass, with its running means as its values, and any row with a NaN loss.

    A value with no mean is only its batch's, and becomes a placeholder.
    """
    if not continues.any():
        return rows.drop("step", "total", "batch", "batches")
    is_batch, is_last = in_a_pass(continues), np.append(~continues, True)
    is_broken = np.zeros(len(rows), bool)
    for name in rows.names:
        present, has_mean = rows.has(name), is_batch & ~np.isnan(rows.running_mean(name))
        values = np.where(has_mean, rows.running_mean(name), rows[name])
        if "loss" in name.lower():
            is_broken |= present & ~np.isfinite(values)
        is_result = is_last & (has_mean | bool(_NAMES_A_MEAN.search(name)))
        rows = rows.assign(**{name: values}).drop(name, where=~present)
        rows = rows.placeholders(name, is_batch & ~is_result & np.isfinite(values))
    return rows.where(is_last | is_broken).drop("step", "total", "batch", "batches")
