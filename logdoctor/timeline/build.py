"""Builds the timeline from the matches of all sources."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from logdoctor.model.position import END
from logdoctor.model.timeline import Attempt, Failure, Guard, Point, Saved, Settings, Timeline
from logdoctor.model.vocabulary import (
    Checkpoint,
    ErrorClue,
    Finish,
    NonFinite,
    Overflow,
    Readings,
    Role,
    Setting,
    Start,
)
from logdoctor.parsing.api import Parser
from logdoctor.parsing.interpret import Table, interpret
from logdoctor.parsing.sources import Source
from logdoctor.timeline.catalogue import Catalogue
from logdoctor.timeline.clock import seconds_at
from logdoctor.timeline.ending import choose_ending
from logdoctor.timeline.events import Event
from logdoctor.timeline.lanes import lanes_of
from logdoctor.timeline.merging import ranks_in_names, without_doubles
from logdoctor.timeline.parts import Part, parts_of
from logdoctor.timeline.series import main_series, promote_summaries
from logdoctor.timeline.settings import settings_of
from logdoctor.timeline.survival import sort_out

_SUMMARIES = 2
"""Readings that may follow the end of training: a last redraw, or the average."""


def build_timeline(sources: Sequence[Source], parsers: Sequence[Parser], roles: Mapping[str, Role]) -> Timeline:
    errors: list[str] = []
    catalogue = Catalogue(parsers)
    weights: Counter[str] = Counter()
    by_source = []
    for index, (source, rank) in enumerate(zip(sources, ranks_in_names([s.name for s in sources]), strict=True)):
        tables = interpret(source.matches, parsers, errors)
        if source.recording:
            tables += [Table(source.recording.format, None, rows) for rows in source.recording.tables()]
        for table in tables:
            weights[table.parser] += _weight(table)
        by_source.append(parts_of(tables, index, source.text, rank, catalogue, roles))

    attempts: list[Attempt] = []
    lanes = lanes_of(by_source, sources)
    count = max(map(len, lanes))
    for number in range(count):
        parts = [lane[number - count] for lane in lanes if len(lane) >= count - number]
        attempts.append(_attempt(parts, sources, attempts[-1] if attempts else None, errors))

    formats = [name for name, weight in weights.most_common() if weight]
    by_name = {parser.name: parser for parser in parsers}
    trainers = [by_name[name] for name, _ in weights.most_common() if name in by_name]
    # A scaler's own switch only matters where the trainer has none.
    trainers.sort(key=lambda parser: "lr" not in parser.options)
    options = {key: text for parser in reversed(trainers) for key, text in parser.options.items()}
    return Timeline(tuple(attempts), tuple(formats), options, tuple(dict.fromkeys(errors)))


def _weight(table: Table) -> int:
    """How much a table says that its parser's program printed this log."""
    means = table.rows.means
    return len(table.rows) if isinstance(means, Overflow) or (isinstance(means, Readings) and table.rows.names) else 0


def _attempt(parts: Sequence[Part], sources: Sequence[Source], previous: Attempt | None, errors: list[str]) -> Attempt:
    series = [series for part in parts for series in part.series]
    series = promote_summaries(without_doubles(series) if len(parts) > 1 else series)
    main = main_series(series)
    lead = next(
        (part for part in parts if main and part.source == main.source), max(parts, key=lambda p: len(p.track or ()))
    )
    events = [(part, event) for part in parts for event in part.events]
    starts = [(part, event) for part, event in events if isinstance(event.means, Start)]
    resumes = [_saved(part, event) for part, event in starts if event.means == Start(resumed=True)]
    try:
        settings = settings_of(event for _, event in events if isinstance(event.means, Setting))
    except Exception as error:  # `Setting.convert` is a parser's code
        settings = {}
        errors.append(f"A parser raised {type(error).__name__} on a setting: {error}")
    attempt = Attempt(
        number=previous.number + 1 if previous else 1,
        series=tuple(series),
        main=main,
        track=lead.track,
        skips=tuple(max((part.skips for part in parts), key=lambda skips: sum(map(len, skips)))),
        checkpoints=tuple(_saved(part, event) for part, event in events if isinstance(event.means, Checkpoint)),
        resumed=next((resume for resume in resumes if resume.path), resumes[0] if resumes else None),
        started=bool(starts),
        last_start=Point(starts[-1][0].source, starts[-1][1].position) if starts else None,
        settings=Settings(previous.settings | settings if previous else settings),
        clock=lambda point: seconds_at(sources[point.source].text, point.position),
        previous=previous,
    )
    return _with_ending(attempt, parts)


def _placed(part: Part, position: int) -> Point:
    """With the counters of the last progress line above."""
    index = int(np.searchsorted(part.track.position, position, "right")) - 1 if part.track else -1
    return (
        part.track.point(index)._replace(position=position)
        if part.track and index >= 0
        else Point(part.source, position)
    )


def _saved(part: Part, event: Event) -> Saved:
    point, step, epoch = _placed(part, event.position), event.integer("step"), event.integer("epoch")
    if isinstance(event.means, Start):
        point = Point(part.source, event.position)
    point = point._replace(
        step=point.step if step is None else step, epoch=point.epoch if epoch is None else epoch, batch=None
    )
    return Saved(point, event.text("path") or None, event.means != Checkpoint(complete=False), step is not None)


def _with_ending(attempt: Attempt, parts: Sequence[Part]) -> Attempt:
    finish, fatal, survived = None, list[Failure](), list[Failure]()
    guards = [guard for part in parts for guard in _guards(attempt, part)]
    for part in parts:
        own_finish = _finish(part)
        finish = own_finish or finish
        caught, uncaught = sort_out(part.failures, part.main, own_finish, part.line_bytes)
        survived += [_dated(attempt, part, failure, failure.point.position) for failure in caught]
        # Readings below a fatal error were written late, but made before it.
        fatal += [_dated(attempt, part, failure, END) for failure in uncaught]
        guards += [*_raised_guards(attempt, part, caught, False), *_raised_guards(attempt, part, uncaught, True)]
    return replace(
        attempt,
        ending=choose_ending(fatal, finish),
        survived=tuple(survived),
        guards=tuple(sorted(guards, key=lambda guard: guard.point.place)),
    )


def _finish(part: Part) -> Point | None:
    """A stage or a fold can finish too, so the last such message counts, and only if training stops there."""
    last = next((event.position for event in reversed(part.events) if isinstance(event.means, Finish)), None)
    if last is None or (part.main and len(part.main) - part.main.count_before(Point(part.source, last)) > _SUMMARIES):
        return None
    return _placed(part, last)


def _dated(attempt: Attempt, part: Part, failure: Failure, as_of: int) -> Failure:
    point = failure.point
    placed = _placed(part, point.position) if part.track else attempt.last or point
    latest = _placed(part, as_of)
    if (latest.step or 0) > (placed.step or 0) and not failure.non_finite:
        placed = latest
    step = placed.step if point.step is None else point.step
    return replace(failure, point=placed._replace(source=point.source, position=point.position, step=step))


def _raised_guards(attempt: Attempt, part: Part, failures: Sequence[Failure], stops: bool) -> Iterator[Guard]:
    for failure in failures:
        if failure.non_finite:
            means = replace(failure.non_finite, stops=stops)
            guard = _guard(attempt, part, failure.point, means, failure.metric, failure.rank)
            yield guard._replace(is_backward_node=ErrorClue.BACKWARD_NODE in failure.clues)


def _guards(attempt: Attempt, part: Part) -> Iterator[Guard]:
    for event in part.events:
        if isinstance(event.means, NonFinite):
            point, rank = Point(part.source, event.position, event.integer("step")), event.integer("rank")
            yield _guard(attempt, part, point, event.means, event.text("metric"), part.rank if rank is None else rank)


def _guard(attempt: Attempt, part: Part, point: Point, means: NonFinite, metric: str, rank: int | None) -> Guard:
    """Between log lines, a guard's step is the next one that would have been printed."""
    track = part.track or attempt.track
    index = track.count_before(point._replace(step=None)) - 1 if track else -1
    if not track or index < 0:
        return Guard(point, means, metric, rank, point.step is not None)
    last = track.point(index)._replace(source=point.source, position=point.position)
    if point.step is not None or track.value[index]:
        return Guard(
            last if point.step is None else last._replace(step=point.step, batch=None), means, metric, rank, True
        )
    step = _next_printed(attempt, last)
    return Guard(last._replace(step=step, batch=None), means, metric, rank, attempt.interval == 1)


def _next_printed(attempt: Attempt, last: Point) -> int | None:
    interval, main = attempt.interval, attempt.main
    if last.step is None or not interval:
        return None
    # A bar may have moved on since the last reading, which is what sets the rhythm.
    readings = main.count_before(last._replace(step=None)) if main else 0
    printed = main.point(readings - 1).step if main and readings else None
    return printed + interval if printed is not None and printed + interval > last.step else last.step + interval
