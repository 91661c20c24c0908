"""Chooses, among everything that was reported on the way out, what really ended an attempt."""

from collections.abc import Sequence
from dataclasses import replace

from logdoctor.parsing.vocabulary import Cause
from logdoctor.timeline.model import Ending, Failure, Point, Series

SCHEDULER = frozenset({Cause.TIME_LIMIT, Cause.PREEMPTED, Cause.NODE_FAILURE, Cause.CANCELLED})
FROM_OUTSIDE = SCHEDULER | {Cause.SIGKILL, Cause.SIGTERM, Cause.HANGUP, Cause.INTERRUPT}
VICTIMS = frozenset({Cause.PEER_TIMEOUT, Cause.PEER_LOST})

# Readings can follow a real end: stdout is buffered, a bar is redrawn, or the scheduler grants a last half minute.
_TRAILING_AFTER_A_KILL = 2000
_TRAILING_AFTER_A_CRASH = 100
_TRAILING_OTHERWISE = 2

_OWN_CAUSE, _SIGNALLED, _CUT_OFF, _VICTIM, _CLEAN_UP, _WRAPPER = range(6)


def was_survived(failure: Failure, main: Series | None, finish: Point | None) -> bool:
    before = after = 0
    if main is not None and main.source == failure.point.source:
        before = main.count_before(failure.point)
        after = len(main) - before
    reached_the_top = bool(failure.frames) and failure.frames[0].function in ("<module>", "_run_module_as_main")
    if finish and finish.source == failure.point.source and finish.position > failure.point.position:
        if after or not (reached_the_top or failure.from_launcher or failure.cause in FROM_OUTSIDE):
            return True
    if before and failure.cause in SCHEDULER | {Cause.SIGTERM} and not failure.exception:
        return after > _TRAILING_AFTER_A_KILL
    is_final = reached_the_top or failure.from_launcher or failure.cause in FROM_OUTSIDE | VICTIMS
    return after > (_TRAILING_AFTER_A_CRASH if before and is_final else _TRAILING_OTHERWISE)


def choose_ending(failures: Sequence[Failure], finish: Point | None) -> Ending:
    if finish and all(failure.cause is Cause.WRAPPER and failure.exception == "SystemExit" for failure in failures):
        return Ending("finished", finish)
    if not failures:
        return Ending("open")
    launcher = [failure for failure in failures if failure.from_launcher and failure.rank is not None]
    blamed = max(launcher, key=lambda failure: failure.host is not None, default=None)
    tiers = [_tier(index, failures) for index in range(len(failures))]
    candidates = [failure for failure, tier in zip(failures, tiers, strict=True) if tier == min(tiers)]
    first = next((failure for failure in candidates if blamed and failure.rank == blamed.rank), candidates[0])
    cause = _most_specific(first, failures)
    if blamed and cause.cause not in VICTIMS | SCHEDULER and (cause.rank in (None, blamed.rank) or cause.from_launcher):
        cause = replace(cause, rank=blamed.rank, host=cause.host or blamed.host)

    raised = cause if cause.exception and not cause.from_launcher else None
    if raised is None and not cause.cut_off:
        real = [f for f in failures if f.exception and not f.from_launcher and f.cause is not Cause.WRAPPER]
        is_signal = cause.cause in FROM_OUTSIDE or cause.from_launcher
        raised = next(
            (
                f
                for f in real
                if (f.cause is cause.cause if is_signal else f.cause not in VICTIMS or cause.cause in VICTIMS)
            ),
            None,
        )
    if raised and raised.exception == "SignalException":
        raised = None
    by_signal = cause.cause in FROM_OUTSIDE | {Cause.SEGFAULT, Cause.ABORT, Cause.HOST_MEMORY, Cause.SHARED_MEMORY}
    killed = by_signal and (raised is None or raised.exception == "KeyboardInterrupt")
    return Ending("killed" if killed else "exception", (raised or cause).point, cause, raised, tuple(failures))


def _tier(index: int, failures: Sequence[Failure]) -> int:
    failure = failures[index]
    if failure.cause is Cause.WRAPPER:
        return _WRAPPER
    if failure.cause in VICTIMS:
        return _VICTIM
    if failure.cause in (FROM_OUTSIDE | {Cause.ABORT}) - {Cause.INTERRUPT}:
        # A watchdog aborts its own process, and a scheduler ends a job that had already failed.
        earlier = [other for other in failures[max(index - 200, 0) : index] if other.cause is not Cause.WRAPPER]
        is_consequence = any(other.cause is Cause.PEER_TIMEOUT for other in earlier)
        if is_consequence or (
            failure.cause is Cause.CANCELLED and any(other.cause not in FROM_OUTSIDE for other in earlier)
        ):
            return _CLEAN_UP
    if failure.from_launcher:
        return _CLEAN_UP if failure.cause in (Cause.SIGTERM, Cause.INTERRUPT) else _SIGNALLED
    return _CUT_OFF if failure.cut_off and failure.cause is Cause.ERROR and not failure.non_finite else _OWN_CAUSE


def _most_specific(first: Failure, failures: Sequence[Failure]) -> Failure:
    """One event is often told twice, and the later telling can be the better one."""
    better: tuple[Cause, ...] = {
        Cause.SIGKILL: (Cause.HOST_MEMORY, Cause.TIME_LIMIT, Cause.PREEMPTED),
        Cause.CANCELLED: (Cause.HOST_MEMORY, Cause.TIME_LIMIT, Cause.PREEMPTED, Cause.NODE_FAILURE),
        Cause.SIGTERM: (Cause.TIME_LIMIT, Cause.PREEMPTED, Cause.NODE_FAILURE, Cause.CANCELLED),
        Cause.DEVICE_ASSERT: (Cause.NAN,),
    }.get(first.cause, ())
    for failure in failures:
        if failure.cause in better:
            return replace(failure, rank=first.rank if failure.rank is None else failure.rank)
    alike = [failure for failure in failures if failure.cause is first.cause]
    if first.cause is Cause.DEVICE_ASSERT:
        return next((failure for failure in alike if failure.explanation), first)
    # The title of a bug report often quotes the exception that its traceback then shows.
    if first.exception and not first.is_traceback:
        return next((f for f in alike if f.is_traceback and f.exception == first.exception), first)
    return first
