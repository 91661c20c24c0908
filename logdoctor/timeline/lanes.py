"""Decides how several files relate: the same run twice, its ranks, its later attempts, or different runs."""

from collections.abc import Sequence

import numpy as np

from logdoctor.parsing.vocabulary import Role
from logdoctor.sources import Source
from logdoctor.timeline.merging import DifferentRuns, agree, continues
from logdoctor.timeline.parts import Part


def lanes_of(by_source: Sequence[list[Part]], sources: Sequence[Source]) -> list[list[Part]]:
    """Files that follow one another form one lane of attempts. Lanes run side by side and end together."""
    lanes: list[list[Part]] = []

    def start(parts: list[Part]) -> float:
        main = next((part.main for part in parts if part.main), None)
        return float(np.nan_to_num(main.step[0])) if main else np.inf

    for parts in sorted(by_source, key=start):
        opening = next((part for part in parts if part.main), None)
        for lane in lanes if opening else ():
            if opening and _follows(lane, opening, sources):
                lane += parts
                break
        else:
            lanes.append(list(parts))
    return sorted(lanes, key=lambda lane: lane[0].source)


def _follows(lane: Sequence[Part], part: Part, sources: Sequence[Source]) -> bool:
    trained = [earlier for earlier in lane if earlier.main]
    if not trained or part.main is None or (last := trained[-1].main) is None:
        return False
    if last.rank != part.main.rank or last.role is not Role.LOSS or part.main.role is not Role.LOSS:
        return False
    first, second = sources[last.source], sources[part.source]
    same_kind = (first.recording and first.recording.format) == (second.recording and second.recording.format)
    if same_kind and continues(last, part.main):
        return True
    told = [series for earlier in trained for series in earlier.series if series.role in (Role.LOSS, Role.GRAD_NORM)]
    if any(agree(mine, theirs) for mine in told for theirs in part.series):
        return False
    # A logger may average where the console does not, so only its level is compared.
    levels = [np.median(series.finite.value) if len(series.finite) else np.nan for series in (last, part.main)]
    if min(len(last), len(part.main)) > 1 and (same_kind or abs(levels[0] - levels[1]) > 0.75 * max(map(abs, levels))):
        if not (same_kind and first.recording and last.name != part.main.name):
            raise DifferentRuns(first.name, second.name)
    return False
