"""Tells the errors that ended a process from those that it printed and survived."""

from collections.abc import Sequence

import numpy as np

from logdoctor.model.timeline import Failure, Point, Series
from logdoctor.model.vocabulary import FROM_OUTSIDE, SCHEDULER, VICTIMS, Cause, ErrorClue, FrameClue

# Readings can follow a real end: a bar is redrawn, stdout is flushed, or the scheduler grants a last half minute.
_REDRAWS = 2
_BUFFER_BYTES = 8192
_GRACE_READINGS = 2000
USUAL_LINE_BYTES = 80


def is_final(failure: Failure) -> bool:
    """Whether a process normally cannot go on after printing this."""
    return failure.is_final


def trailing_readings(failure: Failure, line_bytes: int) -> int:
    """How many readings may follow this failure although it was fatal."""
    if failure.cause in SCHEDULER | {Cause.SIGTERM} and not failure.exception and not failure.from_launcher:
        return _GRACE_READINGS
    is_shell_report = failure.cause is Cause.SIGKILL and not failure.exception and not failure.from_launcher
    return _buffered(line_bytes) if is_final(failure) and not is_shell_report else _REDRAWS


def _buffered(line_bytes: int) -> int:
    return _BUFFER_BYTES // max(line_bytes, 16)


def may_precede_its_output(failure: Failure) -> bool:
    """A short run's whole stdout fits one buffer, which is written after the error. A failed launch took no step."""
    in_a_step = any(FrameClue.TRAINING_STEP in frame.clues for frame in failure.frames)
    return failure.cause in SCHEDULER or (failure.is_uncaught and in_a_step)


def _counts(failure: Failure, main: Series | None) -> tuple[int, int]:
    """Readings before and after it."""
    if main is None or main.source != failure.point.source:
        return 0, 0
    before = main.count_before(failure.point)
    return before, len(main) - before


def was_survived(
    failure: Failure, main: Series | None, finish: Point | None, line_bytes: int = USUAL_LINE_BYTES
) -> bool:
    before, after = _counts(failure, main)
    if _says_it_was_handled(failure):
        return True
    finishes = finish is not None and finish.source == failure.point.source and finish.position > failure.point.position
    if finishes and (after or not is_final(failure) or failure.cause in VICTIMS):
        return True
    if not before:
        return after > (_buffered(line_bytes) if may_precede_its_output(failure) else _REDRAWS)
    if main is not None and after and not is_final(failure) and _keeps_its_rhythm(main, before):
        return True
    return after > trailing_readings(failure, line_bytes)


def _says_it_was_handled(failure: Failure) -> bool:
    return not failure.is_traceback and not failure.non_finite and ErrorClue.HANDLED in failure.clues


def _keeps_its_rhythm(main: Series, index: int) -> bool:
    """A reading a whole interval further on is no redraw."""
    gaps = np.diff(main.step[max(index - 2, 0) : index + 1])
    return len(gaps) == 2 and bool(gaps[0] == gaps[1] > 1)


def sort_out(
    failures: Sequence[Failure], main: Series | None, finish: Point | None, line_bytes: int
) -> tuple[list[Failure], list[Failure]]:
    """The survived and the fatal among the failures of one file."""
    survived, fatal = [], []
    routine = set()
    last_final = next((failure for failure in reversed(failures) if is_final(failure)), None)
    left_at_the_end = _counts(last_final, main)[1] if last_final else None
    handled = {(one.cause, _counts(one, main)) for one in failures if _says_it_was_handled(one)}
    for failure in failures:
        kind = (failure.cause, failure.exception, failure.frames)
        before, after = _counts(failure, main)
        trained_on = left_at_the_end is not None and before > 0 and after > left_at_the_end
        # What training survived before, it has probably survived again. Not so if something worse follows at once.
        as_before = kind in routine and last_final is None and failure.cause not in FROM_OUTSIDE
        # One line may quote the error, and the next say that it is being handled.
        quoted = not failure.is_traceback and not is_final(failure) and (failure.cause, (before, after)) in handled
        if (quoted and after) or was_survived(failure, main, finish, line_bytes):
            survived.append(failure)
            routine.update([kind] if before else [])
        elif not is_final(failure) and not failure.non_finite and (trained_on or as_before):
            survived.append(failure)
        else:
            fatal.append(failure)
    recent = [one for one in survived if _counts(one, main)[1] <= _buffered(line_bytes)]
    blamed = (
        _blamed_after_all(survived, fatal) or _announced_as_fatal(recent, fatal) or _mishandled(survived, fatal, main)
    )
    if blamed is None:
        return survived, fatal
    return [one for one in survived if one is not blamed], [blamed, *fatal]


def _blamed_after_all(survived: Sequence[Failure], fatal: Sequence[Failure]) -> Failure | None:
    """A launcher that relays its ranks' output can put one's traceback far above another's last steps."""
    explained = {one.rank for one in fatal if one.is_traceback and not one.from_launcher}
    exited = {one.rank for one in fatal if one.from_launcher and one.code == 1} - explained - {None}
    return next((one for one in reversed(survived) if one.rank in exited and one.is_uncaught), None)


def _mishandled(survived: Sequence[Failure], fatal: Sequence[Failure], main: Series | None) -> Failure | None:
    """A trainer that drops a batch for lack of memory, and dies before the next reading, did not get over it."""
    if not fatal or any(one.cause in FROM_OUTSIDE | {Cause.GPU_MEMORY} for one in fatal):
        return None
    return next((one for one in survived if one.cause is Cause.GPU_MEMORY and not _counts(one, main)[1]), None)


def _announced_as_fatal(recent: Sequence[Failure], fatal: Sequence[Failure]) -> Failure | None:
    """A framework may catch the exception, print it and exit. Then only its farewell looks final."""
    if not fatal or any(one.cause is not Cause.WRAPPER for one in fatal):
        return None
    return next((one for one in reversed(recent) if one.is_traceback and one.cause is not Cause.WRAPPER), None)
