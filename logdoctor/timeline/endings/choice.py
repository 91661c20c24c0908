"""Chooses, among everything that was reported on the way out, what really ended an attempt."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import IntEnum, auto

from logdoctor.model.timeline import Ending, Failure, Point
from logdoctor.model.vocabulary import FROM_OUTSIDE, VICTIMS, Cause, ErrorClue

_BY_SIGNAL = FROM_OUTSIDE | {Cause.SEGFAULT, Cause.ABORT, Cause.HOST_MEMORY, Cause.SHARED_MEMORY}
_DEADLINES = (Cause.TIME_LIMIT, Cause.PREEMPTED, Cause.NODE_FAILURE)
# One event is often reported twice, and the later report can say more.
_MORE_SPECIFIC: dict[Cause, tuple[Cause, ...]] = {
    Cause.SIGKILL: (Cause.HOST_MEMORY, Cause.TIME_LIMIT, Cause.PREEMPTED),
    Cause.CANCELLED: (Cause.HOST_MEMORY, *_DEADLINES),
    Cause.SIGTERM: (*_DEADLINES, Cause.CANCELLED),
    Cause.DEVICE_ASSERT: (Cause.NAN,),
}


class _Tier(IntEnum):
    """The first failure of the lowest tier is the one that ended the attempt."""

    OWN_CAUSE = auto()
    SIGNALLED = auto()
    CUT_OFF = auto()
    VICTIM = auto()
    EXITED = auto()
    CLEAN_UP = auto()
    WRAPPER = auto()


def choose_ending(failures: Sequence[Failure], finish: Point | None) -> Ending:
    """Returns how an attempt ended, given its fatal failures and where it announced the end of training."""
    if finish and all(_is_harmless_exit(failure, finish) for failure in failures):
        return Ending("finished", finish, failures=tuple(failures))
    if not failures:
        return Ending("open")
    blamed = _blamed(failures)
    failures = _with_global_rank(failures, blamed)
    tiers = list(_tiers(failures))
    lowest = min(tiers)
    candidates = [failure for failure, tier in zip(failures, tiers, strict=True) if tier == lowest]
    first = candidates[0]
    if blamed and first.cause not in FROM_OUTSIDE:
        first = next((failure for failure in candidates if failure.rank == blamed.rank), first)
    origin = _located(_most_specific(first, failures, tiers), blamed, failures)
    raised = _raised(origin, failures)
    killed = (origin.cause in _BY_SIGNAL and (raised is None or raised.cause is Cause.INTERRUPT)) or (
        origin.cause in VICTIMS and raised is None and any(failure.cause is Cause.ABORT for failure in failures)
    )
    after_finish = finish is not None and finish.source == origin.point.source and finish.precedes(origin.point)
    point = (raised or origin).point
    return Ending("killed" if killed else "exception", point, origin, raised, tuple(failures), after_finish)


def _is_harmless_exit(failure: Failure, finish: Point) -> bool:
    """Whether it is a deliberate exit, or no more than an exit code below the end of training."""
    is_later = failure.point.source == finish.source and finish.precedes(failure.point)
    is_only_a_code = failure.from_launcher and is_later
    return failure.cause is Cause.WRAPPER and (is_only_a_code or ErrorClue.PLANNED_EXIT in failure.clues)


def _blamed(failures: Sequence[Failure]) -> Failure | None:
    """Returns the first exit of a rank that a launcher reports, passing over ranks that only lost another."""
    victims = {failure.rank for failure in failures if failure.cause in VICTIMS}
    exits = [one for one in failures if one.from_launcher and one.rank is not None and (one.code or one.signal)]
    return min(exits, key=lambda one: (one.rank in victims, one.cause is Cause.SIGTERM), default=None)


def _with_global_rank(failures: Sequence[Failure], blamed: Failure | None) -> Sequence[Failure]:
    """Returns the failures with the launcher's global rank, where prefixes count one node's ranks, or the nodes."""
    if blamed is None or any(one.rank == blamed.rank and not one.from_launcher for one in failures):
        return failures
    return [replace(one, rank=blamed.rank) if one.rank in blamed.aliases else one for one in failures]


def _tiers(failures: Sequence[Failure]) -> Iterator[_Tier]:
    """Yields the tier of each failure."""
    met_a_deadline = any(failure.cause in _DEADLINES for failure in failures)
    earlier: set[Cause] = set()
    for failure in failures:
        is_vague = failure.cause is Cause.ERROR and not failure.non_finite
        if failure.cause is Cause.WRAPPER:
            yield _Tier.EXITED if failure.code else _Tier.WRAPPER
        elif failure.cause in VICTIMS:
            yield _Tier.VICTIM
        elif _is_clean_up(failure, earlier):
            yield _Tier.CLEAN_UP
        elif failure.from_launcher or (failure.cause is Cause.ABORT and not failure.message):
            yield _Tier.SIGNALLED
        elif is_vague and (failure.cut_off or (met_a_deadline and not failure.is_traceback)):
            yield _Tier.CUT_OFF
        else:
            yield _Tier.OWN_CAUSE
        if failure.cause is not Cause.WRAPPER or failure.code:
            earlier.add(failure.cause)


def _is_clean_up(failure: Failure, earlier: set[Cause]) -> bool:
    """Whether it only follows from an earlier cause: a watchdog, a launcher or a scheduler ends a failed job."""
    if failure.cause not in FROM_OUTSIDE | {Cause.ABORT}:
        return False
    if Cause.PEER_TIMEOUT in earlier:
        return True
    if failure.cause is Cause.ABORT:
        return Cause.PEER_LOST in earlier
    if failure.cause is Cause.SIGKILL:
        return Cause.CANCELLED in earlier
    if failure.cause is Cause.SIGTERM and failure.from_launcher:
        return bool(earlier - VICTIMS)
    return failure.cause in (Cause.CANCELLED, Cause.SIGTERM) and bool(earlier - FROM_OUTSIDE)


def _most_specific(first: Failure, failures: Sequence[Failure], tiers: Sequence[_Tier]) -> Failure:
    """Returns the report that says most about the same event as `first`."""
    for failure, tier in zip(failures, tiers, strict=True):
        if failure.cause in _MORE_SPECIFIC.get(first.cause, ()) and tier is not _Tier.CLEAN_UP:
            return replace(failure, rank=first.rank if failure.rank is None else failure.rank)
    alike = [failure for failure in failures if failure.cause is first.cause]
    if first.cause is Cause.DEVICE_ASSERT:
        return next((failure for failure in alike if failure.explanation), first)
    # The title of a bug report often quotes the exception that its traceback then shows.
    if first.exception and not first.is_traceback:
        return next((one for one in alike if one.is_traceback and one.exception == first.exception), first)
    return first


def _located(origin: Failure, blamed: Failure | None, failures: Sequence[Failure]) -> Failure:
    """Returns the failure with the rank and the host that a launcher gives for it."""
    is_everyones = origin.cause in FROM_OUTSIDE - {Cause.SIGKILL}
    if origin.rank is None and blamed and origin.cause not in VICTIMS and not is_everyones:
        origin = replace(origin, rank=blamed.rank)
    if origin.rank is None or origin.host:
        return origin
    return replace(origin, host=next((one.host for one in failures if one.rank == origin.rank and one.host), None))


def _raised(origin: Failure, failures: Sequence[Failure]) -> Failure | None:
    """Returns the exception that goes with the failure, which may be a message that came before it."""
    if origin.cut_off and not origin.exception:
        return None
    real = [one for one in failures if one.exception and not one.from_launcher]
    real = [one for one in real if ErrorClue.LAUNCHER_SIGNALLED not in one.clues]
    if any(one.point == origin.point for one in real):
        return origin
    real = [one for one in real if one.cause is not Cause.WRAPPER]
    if origin.cause in FROM_OUTSIDE or origin.from_launcher:
        return next((one for one in real if one.cause is origin.cause), None)
    # Another rank's lost connection is not this one's exception.
    return next((one for one in real if _is_its_own(one, origin)), None)


def _is_its_own(raised: Failure, origin: Failure) -> bool:
    """Whether an exception follows from `origin`, and is not a Ctrl-C or another rank's lost connection."""
    if raised.cause is Cause.INTERRUPT:
        return False
    if raised.cause in VICTIMS and origin.cause not in VICTIMS:
        return raised.rank == origin.rank and bool(origin.message)
    return True
