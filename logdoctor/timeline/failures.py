"""Says what each traceback and each message of a stopped process means."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from logdoctor.ingest.text import Quotable
from logdoctor.model.timeline import Failure, Point
from logdoctor.model.vocabulary import Cause, LineFact, NonFinite, Stop
from logdoctor.parsing.api import Parser
from logdoctor.parsing.cues import fold
from logdoctor.parsing.regexes import search
from logdoctor.timeline.events import Event, Speaker
from logdoctor.timeline.signals import signal_of
from logdoctor.timeline.tracebacks import Traceback, tracebacks_in

VICTIMS = frozenset({Cause.PEER_TIMEOUT, Cause.PEER_LOST})
ENTRY_POINTS = ("<module>", "_run_module_as_main")

_LAUNCHER_FRAME = re.compile(r"distributed[/\\](?:run|launch|launcher|elastic)\b|accelerate[/\\]commands|torchrun$")
# Code expects these, so an error raised while one is handled has nothing to do with it.
_ROUTINE = ("StopIteration", "Empty")
_FRAMES_OF_A_LOOK_UP = 2


class Known(NamedTuple):
    priority: int
    regex: str
    means: Stop | NonFinite
    frame: str = ""
    cues: tuple[str, ...] = ()


def known_errors(parsers: Sequence[Parser]) -> list[Known]:
    """A message that stops a process means the same inside an exception."""
    known = []
    for parser in sorted(parsers, key=lambda parser: parser.name):
        known += [Known(error.priority, error.regex, error.means, error.frame) for error in parser.errors]
        for pattern in parser.patterns:
            means = pattern.means
            names_a_cause = isinstance(means, Stop) and means.cause not in (Cause.WRAPPER, Cause.ABORT)
            if isinstance(means, Stop | NonFinite) and (
                names_a_cause or (isinstance(means, NonFinite) and means.stops)
            ):
                known.append(Known(pattern.priority, pattern.regex, means, cues=pattern.cues))
    return sorted(known, key=lambda entry: -entry.priority)


def failures_of(events: Sequence[Event], source: int, text: Quotable, known: Sequence[Known]) -> list[Failure]:
    tracebacks = tracebacks_in(events, text)
    stops = [_of_message(event, event.means, source, known) for event in events if isinstance(event.means, Stop)]
    raised = _of_chains([one for one in tracebacks if not one.is_dump], source, known)
    failures = [failure for failure in (*_with_dumps(stops, tracebacks), *raised) if failure.code != 0]
    return sorted(failures, key=lambda failure: failure.point.position)


def _said_by(speaker: Speaker, source: int, position: int, start: int) -> Failure:
    rank, host, process = speaker
    return Failure(Point(source, position), Cause.ERROR, start, rank=rank, host=host, process=process)


def _of_message(event: Event, means: Stop, source: int, known: Sequence[Known]) -> Failure:
    failure = _with_meaning(_said_by(event.speaker, source, event.position, event.position), means, event.fields)
    if failure.from_launcher:
        aliases = (event.integer("local_rank"), event.integer(LineFact.TASK))
        return replace(failure, aliases=tuple(alias for alias in aliases if alias is not None))
    if means.cause is Cause.ABORT and failure.message:
        # What C++ says as it aborts is what Python would have raised.
        return _explained(failure, failure.message, known) or failure
    return failure


def _with_dumps(stops: list[Failure], tracebacks: Sequence[Traceback]) -> list[Failure]:
    """Gives the first fatal signal the stack that faulthandler printed for it."""
    dump = next((one for one in tracebacks if one.is_dump and one.frames), None)
    for index, stop in enumerate(stops if dump else ()):
        if dump and stop.signal and stop.point.position < dump.start and stop.rank == dump.speaker.rank:
            return [*stops[:index], replace(stop, frames=tuple(reversed(dump.frames))), *stops[index + 1 :]]
    return stops


def _of_chains(tracebacks: Sequence[Traceback], source: int, known: Sequence[Known]) -> list[Failure]:
    chains: dict[Traceback | None, Failure] = {}
    for traceback in tracebacks:
        failure = _of_traceback(traceback, source, known)
        origin = chains.pop(traceback.follows, None)
        chains[traceback] = _of_chain(origin, failure) if origin else failure
    return list(chains.values())


def _of_chain(origin: Failure, later: Failure) -> Failure:
    """One failure for both, which begins at the program's top level if either does."""
    chosen = later if _explains(later, origin) else origin
    top = next((one.frames[:1] for one in (chosen, later, origin) if has_reached_the_top(one)), ())
    frames = chosen.frames if has_reached_the_top(chosen) else (*top, *chosen.frames)
    return replace(chosen, start=origin.start, frames=frames)


def has_reached_the_top(failure: Failure) -> bool:
    return bool(failure.frames) and failure.frames[0].function in ENTRY_POINTS


def _explains(later: Failure, origin: Failure) -> bool:
    """The first exception of a chain is its origin, unless it is routine or only a symptom of the later one."""
    if later.exception is None or later.cause is Cause.WRAPPER:
        return False
    if origin.cause is Cause.WRAPPER:
        return not later.cut_off
    if origin.exception in _ROUTINE:
        return True
    if origin.non_finite or origin.cause not in VICTIMS | {Cause.ERROR}:
        return False
    if later.cause is Cause.INTERRUPT:
        return origin.cause is Cause.PEER_LOST or len(origin.frames) <= _FRAMES_OF_A_LOOK_UP
    if origin.cause is Cause.ERROR and origin.frames and "multiprocessing" in origin.frames[-1].file:
        return True  # it only found that the other end of a pipe had gone
    return bool(later.non_finite) or later.cause not in VICTIMS | {Cause.ERROR}


def _of_traceback(traceback: Traceback, source: int, known: Sequence[Known]) -> Failure:
    raised = traceback.raised or traceback.hint
    failure = replace(
        _said_by(traceback.speaker, source, raised.position if raised else traceback.last, traceback.start),
        exception=raised.exception if raised else None,
        message=raised.message if raised else "",
        frames=tuple(traceback.frames),
        is_traceback=traceback.has_header or bool(traceback.frames),
        cut_off=traceback.raised is None,
    )
    if raised and (explained := _explained(failure, f"{raised.exception}: {raised.message}", known)):
        return explained
    return replace(failure, cause=Cause.WRAPPER) if failure.cut_off and _is_in_launcher(failure) else failure


def _is_in_launcher(failure: Failure) -> bool:
    files = [frame.file for frame in failure.frames]
    return bool(files) and (all("runpy" in file for file in files) or any(map(_LAUNCHER_FRAME.search, files)))


def _explained(failure: Failure, said: str, known: Sequence[Known]) -> Failure | None:
    folded = fold(said.encode(errors="replace"))
    places = [f"{frame.file} in {frame.function}" for frame in failure.frames[-3:]]
    for entry in known:
        if entry.cues and not any(fold(cue.encode()) in folded for cue in entry.cues):
            continue
        if entry.frame and not any(search(entry.frame, place) is not None for place in places):
            continue
        if (fields := search(entry.regex, said)) is not None:
            rank = _integer(fields.get("rank"))
            failure = failure if rank is None else replace(failure, rank=rank)
            return _with_meaning(failure, entry.means, fields | {"message": failure.message})
    return None


def _integer(value: Any) -> int | None:
    try:
        return int(float(value))
    except (TypeError, ValueError, OverflowError):
        return None


def _with_meaning(failure: Failure, means: Stop | NonFinite, fields: Mapping[str, Any]) -> Failure:
    point = failure.point._replace(step=_integer(fields.get("step")))
    failure = replace(failure, point=point, message=fields.get("message", ""))
    if isinstance(means, NonFinite):
        return replace(failure, cause=Cause.ERROR, non_finite=means, metric=fields.get("metric", ""))
    code = _integer(fields.get("code"))
    signal = signal_of(fields.get("signal", ""), code) if means.cause in (Cause.SIGNAL, Cause.WRAPPER) else None
    return replace(
        failure,
        cause=signal.cause if signal else means.cause,
        signal=signal.name if signal else "",
        code=code,
        explanation=means.explanation,
        fix=means.fix,
        # A wrapping exception that can explain itself was raised in the training process.
        from_launcher=means.cause is Cause.WRAPPER and not (failure.exception and means.explanation),
    )
