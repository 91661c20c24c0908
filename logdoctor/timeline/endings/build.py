"""Gives an attempt its ending, the errors that it survived, and its guards."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from logdoctor.model.position import END
from logdoctor.model.timeline import Attempt, Ending, Failure, Point, Series
from logdoctor.model.vocabulary import Cause, Finish, LineClue, Role
from logdoctor.timeline.endings.catalogue import Catalogue
from logdoctor.timeline.endings.choice import choose_ending
from logdoctor.timeline.endings.last_words import last_words
from logdoctor.timeline.endings.survival import sort_out
from logdoctor.timeline.guards import printed_guards, raised_guards
from logdoctor.timeline.parts import Part

_SUMMARIES = 2
"""Readings that may follow the end of training: a last redraw, or the average."""
_TIMES_FURTHER = 50
"""No run gets this much further than its next line was due without printing one."""
_LAST_LINES = 30
"""A closing line stands among so many at the end, above a table of results or a logger's farewell."""


def with_ending(
    attempt: Attempt, parts: Sequence[Part], catalogue: Catalogue, explain: Callable[[Failure], Failure]
) -> Attempt:
    """Returns the attempt with what the failures in its parts mean for it."""
    fatal, survived = list[Failure](), list[Failure]()
    guards = [guard for part in parts for guard in printed_guards(attempt, part)]
    finishes = [_announced_finish(part) for part in parts]
    finish = next(filter(None, reversed(finishes)), None)
    for part, own_finish in zip(parts, finishes, strict=True):
        caught, uncaught = sort_out(part.failures, _sign_of_life(part), own_finish, part.line_bytes)
        # Where another file shows the end of training, there is no telling what in this one is only clean-up.
        if all(failure.cause is Cause.WRAPPER for failure in uncaught) and (own_finish or not finish):
            uncaught = [*last_words(part, own_finish, uncaught, catalogue), *uncaught]
        survived += [_dated(attempt, part, failure, failure.point.position) for failure in caught]
        # Readings below a fatal error were written late, but made before it.
        fatal += [_dated(attempt, part, failure, END) for failure in uncaught]
        guards += raised_guards(attempt, part, caught, stops=False)
        guards += raised_guards(attempt, part, uncaught, stops=True)
    ending = choose_ending([explain(failure) for failure in fatal], finish)
    if ending.kind == "open" and any(map(_has_evidently_finished, parts)):
        ending = Ending("finished")
    in_order = sorted(guards, key=lambda guard: guard.point.place)
    return replace(attempt, ending=ending, survived=tuple(survived), guards=tuple(in_order))


def _sign_of_life(part: Part) -> Series | None:
    """Returns the readings that show training going on. A rate without a step may be one of the settings."""
    is_setting = part.main is not None and part.main.role is Role.LR and not part.main.has_steps
    return None if is_setting else part.main


def _announced_finish(part: Part) -> Point | None:
    """Returns where training ended as planned. A stage or a fold can finish too, so training must stop there."""
    last = next((event.position for event in reversed(part.events) if isinstance(event.means, Finish)), None)
    if last is None or (part.main and len(part.main) - part.main.count_before(Point(part.source, last)) > _SUMMARIES):
        return None
    # A script that catches an error, or a job script around it, prints its last line all the same.
    last_step = part.track.position[-1] if part.track else 0
    was_cut_short = any(one.is_traceback and last_step < one.point.position < last for one in part.failures)
    return None if was_cut_short and part.reached_planned_end is False else part.point_at(last)


def _has_evidently_finished(part: Part) -> bool:
    """Whether training reached its planned end or, where the plan is not shown, the script printed a closing line."""
    if not part.track or part.reached_planned_end is not None:
        return bool(part.reached_planned_end)
    closing = [line for line in part.closing_lines(part.end)[-_LAST_LINES:] if part.text.says(LineClue.CLOSING, line)]
    return any(not part.text.is_routine(line, part.start, part.track.point(-1).position) for line in closing)


def _is_garbled(step: int, reached: Point, attempt: Attempt) -> bool:
    """Whether a message's step is impossibly far on, as when it overwrote a longer line and kept its digits."""
    return bool(reached.step and step > _TIMES_FURTHER * (reached.step + (attempt.interval or reached.step)))


def _dated(attempt: Attempt, part: Part, failure: Failure, as_of: int) -> Failure:
    """Returns the failure with the counters that the run had reached at the position `as_of`."""
    point = failure.point
    placed = part.point_at(point.position) if part.track else attempt.last or point
    latest = part.point_at(as_of)
    if (latest.step or 0) > (placed.step or 0) and not failure.non_finite:
        placed = latest
    step = placed.step if point.step is None or _is_garbled(point.step, placed, attempt) else point.step
    return replace(failure, point=placed._replace(source=point.source, position=point.position, step=step))
