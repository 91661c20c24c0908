"""Counts a run once, though W&B, Hydra or MMEngine keep their own copy of its log somewhere else."""

import os
import re
from collections.abc import Sequence

import numpy as np

from logdoctor.report.sweep import SweepRun

_KEPT_BY_A_LOGGER = re.compile(r"(?:^|[/\\])(?:wandb|vis_data)[/\\]|\.wandb$")
_FEWEST_EQUAL = 3
_RELATIVE_ROUNDING, _LAST_DECIMAL = 1e-3, 1e-4
"""A console prints fewer digits than a logger stores."""


def without_copies(runs: Sequence[SweepRun]) -> list[SweepRun]:
    """Returns the runs, with only one of those that log the same losses where one lies in a logger's own folder.

    Two logs that are merely equal both stay: a rerun with the same seed is a run of its own.
    """
    # A copy may lack the traceback, but so may the script's own log. The one that shows the ending is worth more.
    ranked = sorted(runs, key=lambda run: (run.data["ending"]["kind"] == "open", _keeper(run), run.data["sources"]))
    kept: dict[str, list[SweepRun]] = {}
    for run in ranked:
        keeper = _keeper(run)
        rivals = (rival for other, own in kept.items() if other != keeper for rival in own)
        if not any(_log_the_same(run, rival) for rival in rivals):
            kept.setdefault(keeper, []).append(run)
    return [run for own in kept.values() for run in own]


def _keeper(run: SweepRun) -> str:
    """Returns the logger in whose folder all of a run's files lie, or nothing."""
    first = run.data["sources"][0]
    if all(map(_KEPT_BY_A_LOGGER.search, run.data["sources"])):
        return "mmengine" if "vis_data" in first else "wandb"
    return "hydra" if os.path.isdir(os.path.join(os.path.dirname(first), ".hydra")) else ""


def _log_the_same(one: SweepRun, other: SweepRun) -> bool:
    """Whether two runs begin with the same losses."""
    count = min(len(one.first_losses), len(other.first_losses))
    losses = one.first_losses[:count], other.first_losses[:count]
    return count >= _FEWEST_EQUAL and np.allclose(*losses, rtol=_RELATIVE_ROUNDING, atol=_LAST_DECIMAL, equal_nan=True)
