"""Decides how several files relate: the same run twice, its ranks, its later attempts, or different runs."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from logdoctor.errors import InputError
from logdoctor.parsing.rows import Floats, Mask
from logdoctor.parsing.vocabulary import Role
from logdoctor.timeline.model import Series

RANK_IN_NAME = re.compile(
    r"(?i)(?<![a-z])(?:rank|gpu|worker|workerlog|proc|node|task|trainer)[-_.=]?(\d{1,5})(?!\d)"
    r"|(?:^|[/\\])(\d{1,4})(?:[/\\]std(?:out|err))?\.(?:log|out|err)$"
)


class DifferentRuns(InputError):
    def __init__(self, first: str, second: str) -> None:
        super().__init__(f"{first} and {second} are different runs. To compare runs, use logdoctor scan")


def ranks_in_names(names: Sequence[str]) -> list[int | None]:
    """Only where the names differ in their rank, since `gpu8` may as well count the GPUs of a whole run."""
    found = [[*RANK_IN_NAME.finditer(name)][-1:] for name in names]
    ranks = [int(match[0][1] or match[0][2]) if match else None for match in found]
    return ranks if len(set(ranks) - {None}) > 1 or (len(names) > 1 and None in ranks) else [None] * len(names)


def agree(one: Series, other: Series) -> bool:
    """Whether these are the same readings, as far as printing allows. Loggers count steps from 0 or from 1."""
    if one.role is not other.role:
        return False
    if np.isnan(one.step).all() or np.isnan(other.step).all():
        count = min(len(one), len(other), 200)
        return count > 0 and _close(one.value[:count], other.value[:count]).mean() > 0.8
    for shift in (0, 1, -1):
        _, mine, theirs = np.intersect1d(one.step[:50_000] + shift, other.step[:50_000], return_indices=True)
        if len(mine) and _close(one.value[mine], other.value[theirs]).mean() > 0.8:
            return True
    return False


def _close(one: Floats, other: Floats) -> Mask:
    return np.isclose(one, other, rtol=5e-3, atol=6e-5, equal_nan=True)


def continues(earlier: Series, later: Series) -> bool:
    """Whether `later` picks up where `earlier` stopped, or from one of its checkpoints."""
    start, end, resumed = earlier.step[0], earlier.step[-1], later.step[0]
    gap = np.median(np.diff(later.step[:50])) if len(later) > 1 else 1
    return earlier.name == later.name and bool(resumed > start + 1.5 * max(gap, 1) or resumed > end)


def without_doubles(found: Sequence[Series]) -> list[Series]:
    """Of a series that two files hold, keeps the fuller copy, and whatever the other has past its end."""
    kept: list[Series] = []
    for series in sorted(found, key=lambda series: (series.summary, -len(series))):
        rivals = (
            k for k in kept if k.source != series.source and (k.rank == series.rank or None in (k.rank, series.rank))
        )
        twin = next((k for k in rivals if _same_metric(k, series) and agree(k, series)), None)
        if twin is None:
            kept.append(series)
        elif (beyond := series.step > np.nanmax(twin.step, initial=-1) + 1).any() and not np.isnan(twin.step).all():
            kept.append(replace(series.take(beyond), name=twin.name))
    return sorted(kept, key=lambda series: series.source)


def _same_metric(one: Series, other: Series) -> bool:
    return (
        one.role is not Role.OTHER
        or one.name.rpartition("/")[2] in other.name
        or other.name.rpartition("/")[2] in one.name
    )
