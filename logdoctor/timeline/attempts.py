"""Finds where one launch ends and the next begins in one file."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from logdoctor.parsing.rows import Floats
from logdoctor.parsing.vocabulary import Finish, Start
from logdoctor.position import END
from logdoctor.timeline.events import Event
from logdoctor.timeline.model import Failure, Series

_MOST_RESTARTS = 200
_LOOK_AHEAD = 400


def split_attempts(main: Series | None, events: Sequence[Event], failures: Sequence[Failure]) -> list[tuple[int, int]]:
    """The range of positions of each attempt."""
    counter = _counter(main)
    places = main.position if main else np.empty(0, np.int64)
    ends = sorted(failure.point.position for failure in failures)
    finishes = [event.position for event in events if isinstance(event.means, Finish)]
    bounds, seen = [0], set()
    for event in events:
        if not isinstance(event.means, Start):
            continue
        first, at = np.searchsorted(places, [bounds[-1], event.position]).tolist()
        trained, trains = at > first, at < len(places)
        stopped = any(bisect_left(marks, event.position) > bisect_left(marks, bounds[-1]) for marks in (ends, finishes))
        fails = bool(ends) and ends[-1] > event.position
        if trained and trains:
            goes_back = counter[at] < counter[at - 1] or (
                counter[at] == counter[at - 1] and event.table in seen and at - first < 3
            )
            is_new = (
                stopped or goes_back or (event.means.resumed and not counter[at] <= counter[at - 1] + _gap(counter))
            )
        else:
            is_new = (trains and stopped) or (fails and (stopped or trained) and event.table in seen)
        if is_new:
            bounds.append(event.position)
            seen = set()
        seen.add(event.table)
    for low, high in list(pairwise([*bounds, END])):
        start, stop = np.searchsorted(places, [low, high]).tolist()
        bounds += [int(places[start + index]) for index in _restarts(counter[start:stop])]
    bounds.sort()
    return list(pairwise([0, *bounds[1:][-_MOST_RESTARTS:], END]))


def _counter(main: Series | None) -> Floats:
    if main is None:
        return np.empty(0)
    return main.step if not np.isnan(main.step).all() else main.epoch


def _gap(counter: Floats) -> float:
    gaps = np.diff(counter[:2000])
    return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 1.0


def _restarts(counter: Floats) -> list[int]:
    """Where the count goes back and climbs again from there. Ranks that share a file go back and then leap ahead."""
    known = np.flatnonzero(~np.isnan(counter)) if np.isnan(counter).any() else None
    counter = counter if known is None else counter[known]
    drops = np.flatnonzero(counter[1:] < counter[:-1]) + 1
    if not len(drops) or len(drops) > _MOST_RESTARTS or len(drops) > max(len(counter) / 4, 1):
        return []
    gap, found = _gap(counter), []
    for drop in drops.tolist():
        peak, ahead = counter[drop - 1], counter[drop : drop + _LOOK_AHEAD]
        leaps_back = (np.diff(ahead) > 1.5 * gap) & (ahead[1:] >= peak) & (ahead[1:] <= peak + 1.5 * gap)
        if not leaps_back.any() and (peak - counter[drop] > 1.5 * gap or len(drops) == 1):
            found.append(drop if known is None else int(known[drop]))
    return found
