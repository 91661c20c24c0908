"""The readings as one table."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from logdoctor.model.position import OFFSET_BITS
from logdoctor.model.timeline import Timeline

_TYPES: dict[str, Any] = {
    "source": object,
    "line": "int64",
    "attempt": "int64",
    "rank": "Int64",
    "step": "Int64",
    "epoch": "float64",
    "name": object,
    "role": object,
    "value": "float64",
}


def readings_frame(timeline: Timeline, sources: Sequence[str], names: dict[str, str]) -> pd.DataFrame:
    """Returns one row per reading, in log order. `sources` and `names` give the redacted names to show."""
    found = [
        (attempt.number, series) for attempt in timeline.attempts for series in attempt.series if not series.summary
    ]
    if not found:
        return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in _TYPES.items()})
    owner = np.repeat(np.arange(len(found)), [len(series) for _, series in found])
    position = np.concatenate([series.position for _, series in found])
    source = np.array([series.source for _, series in found])
    order = np.lexsort((position, source[owner]))
    owner = owner[order]
    step, epoch, value = (
        np.concatenate([getattr(s, column) for _, s in found])[order] for column in ("step", "epoch", "value")
    )
    columns = {
        "source": np.array(sources, object)[source[owner]],
        "line": position[order] >> OFFSET_BITS,
        "attempt": np.array([number for number, _ in found])[owner],
        "rank": np.array([series.rank for _, series in found], float)[owner],
        "step": np.where(np.abs(step) < 2**53, np.floor(step), np.nan),
        "epoch": epoch,
        "name": np.array([names[series.name] for _, series in found], object)[owner],
        "role": np.array([series.role.value for _, series in found], object)[owner],
        "value": value,
    }
    return pd.DataFrame({name: pd.Series(values, dtype=_TYPES[name]) for name, values in columns.items()})
