"""Gives an attempt its ending, the errors that it survived, and its guards."""

from collections.abc import Sequence
from dataclasses import replace

from logdoctor.model.position import END
from logdoctor.model.timeline import Attempt, Failure, Point
from logdoctor.model.vocabulary import Finish
from logdoctor.timeline.endings.choice import choose_ending
from logdoctor.timeline.endings.survival import sort_out
from logdoctor.timeline.guards import printed_guards, raised_guards
from logdoctor.timeline.parts import Part

_SUMMARIES = 2
"""Readings that may follow the end of training: a last redraw, or the average."""


def with_ending(attempt: Attempt, parts: Sequence[Part]) -> Attempt:
    """Returns the attempt with what the failures in its parts mean for it."""
    finish, fatal, survived = None, list[Failure](), list[Failure]()
    guards = [guard for part in parts for guard in printed_guards(attempt, part)]
    for part in parts:
        own_finish = _finish(part)
        finish = own_finish or finish
        caught, uncaught = sort_out(part.failures, part.main, own_finish, part.line_bytes)
        survived += [_dated(attempt, part, failure, failure.point.position) for failure in caught]
        # Readings below a fatal error were written late, but made before it.
        fatal += [_dated(attempt, part, failure, END) for failure in uncaught]
        guards += raised_guards(attempt, part, caught, stops=False)
        guards += raised_guards(attempt, part, uncaught, stops=True)
    return replace(
        attempt,
        ending=choose_ending(fatal, finish),
        survived=tuple(survived),
        guards=tuple(sorted(guards, key=lambda guard: guard.point.place)),
    )


def _finish(part: Part) -> Point | None:
    """Returns where training ended as planned. A stage or a fold can finish too, so training must stop there."""
    last = next((event.position for event in reversed(part.events) if isinstance(event.means, Finish)), None)
    if last is None or (part.main and len(part.main) - part.main.count_before(Point(part.source, last)) > _SUMMARIES):
        return None
    return part.point_at(last)


def _dated(attempt: Attempt, part: Part, failure: Failure, as_of: int) -> Failure:
    """Returns the failure with the counters that the run had reached at the position `as_of`."""
    point = failure.point
    placed = part.point_at(point.position) if part.track else attempt.last or point
    latest = part.point_at(as_of)
    if (latest.step or 0) > (placed.step or 0) and not failure.non_finite:
        placed = latest
    step = placed.step if point.step is None else point.step
    return replace(failure, point=placed._replace(source=point.source, position=point.position, step=step))
