"""Recovers the steps of a trainer that logs at a fixed interval, and prints only a rounded epoch."""

from dataclasses import replace

import numpy as np

from logdoctor.plugin import Readings, Rows

_USUAL_INTERVALS = np.array([unit * 10**power for power in range(5) for unit in (1, 2, 2.5, 5)])


def with_steps_from_epochs(rows: Rows, per_epoch: float) -> Rows:
    """Gives each row the step that its rounded epoch implies: exact if a fixed interval fits, else approximate."""
    epoch = rows["epoch"]
    estimate = epoch * per_epoch
    runs = np.split(np.arange(len(epoch)), np.flatnonzero(np.diff(epoch) < 0) + 1)
    longest = max(runs, key=len)
    regular = longest[len(longest) > 2 :]  # A trainer may also log step 1
    interval = (estimate[regular[-1]] - estimate[regular[0]]) / max(len(regular) - 1, 1)
    if interval > 0:
        usual = _USUAL_INTERVALS[np.abs(_USUAL_INTERVALS - interval).argmin()]
        snapped = max(round(usual if abs(usual - interval) < 0.06 * usual else interval), 1)
        firsts = [round(float(np.nan_to_num(estimate[run[0]])) / interval) for run in runs]
        step = np.concatenate([first + np.arange(len(run)) for first, run in zip(firsts, runs, strict=True)])
        step = (step + (snapped == 1 and step[0] == 0)).astype(np.float64) * snapped
        fitted = epoch * (step @ epoch) / (epoch @ epoch)
        if np.abs(step - fitted).max() <= max(snapped / 2, 0.01 * per_epoch):
            return rows.assign(step=np.maximum(step, 1))
    assert isinstance(rows.means, Readings)
    return rows.assign(step=np.round(estimate)).meaning(replace(rows.means, approximate_steps=True))
