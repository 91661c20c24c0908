"""Assembles tracebacks from their lines, and says what each exception or stop message means."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from logdoctor.parsing.api import Parser
from logdoctor.parsing.cues import fold
from logdoctor.parsing.recognise import AT_START, search
from logdoctor.parsing.vocabulary import Cause, NonFinite, Stop, TracebackPart
from logdoctor.position import line_of
from logdoctor.timeline.events import Event
from logdoctor.timeline.model import Failure, Frame, Point

_SIGNALS = {
    Cause.HANGUP: ("1", "sighup", "hangup"),
    Cause.INTERRUPT: ("2", "sigint"),
    Cause.ABORT: ("4", "6", "8", "sigill", "sigabrt", "sigfpe", "aborted", "illegal instruction"),
    Cause.SHARED_MEMORY: ("7", "sigbus", "bus error"),
    Cause.SIGKILL: ("9", "sigkill", "killed"),
    Cause.SEGFAULT: ("11", "sigsegv", "segmentation fault"),
}
_LAUNCHER_FRAME = re.compile(r"distributed[/\\](?:run|launch|launcher|elastic)\b|accelerate[/\\]commands|torchrun$")
_LINES_BETWEEN_FRAMES = 60
_LINES_AFTER_A_MARK = 6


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
            if (isinstance(means, Stop) and means.cause is not Cause.WRAPPER) or (
                isinstance(means, NonFinite) and means.stops
            ):
                known.append(Known(pattern.priority, pattern.regex, means, cues=pattern.cues))
    return sorted(known, key=lambda entry: -entry.priority)


@dataclass
class _Traceback:
    start: int
    last: int
    rank: int | None
    host: str
    has_header: bool = False
    ignored: bool = False
    chained: bool = False
    frames: list[Frame] = field(default_factory=list)
    hint: Event | None = None
    """A `raise` line or an IPython header, for when the exception's own line is missing."""
    exception: Event | None = None


def failures_of(events: Iterable[Event], source: int, known: Sequence[Known]) -> list[Failure]:
    events = list(events)
    failures = [
        _with_meaning(Failure(Point(source, event.position), Cause.ERROR, event.position), event.means, event.fields)
        for event in events
        if isinstance(event.means, Stop)
    ]
    chains: dict[int | None, int] = {}
    for traceback in _assemble(event for event in events if isinstance(event.means, TracebackPart)):
        failure = _failure(traceback, source, known)
        earlier = chains.get(traceback.rank) if traceback.chained else None
        if earlier is None:
            chains[traceback.rank] = len(failures)
            failures.append(failure)
        else:
            failures[earlier] = _of_chain(failures[earlier], failure)
    return sorted(failures, key=lambda failure: failure.point.position)


def _of_chain(origin: Failure, later: Failure) -> Failure:
    """The first exception is the origin, unless it is only a symptom of a later one that names a cause."""
    says_more = later.non_finite or later.cause not in (Cause.ERROR, Cause.WRAPPER, Cause.PEER_LOST)
    is_vague = origin.cause in (Cause.ERROR, Cause.WRAPPER) and not origin.non_finite
    if is_vague and (says_more or (origin.cause is Cause.WRAPPER and not later.cut_off)):
        return replace(later, start=origin.start)
    outermost = later.frames[:1] if later.frames[:1] and later.frames[0].function == "<module>" else ()
    return replace(origin, frames=(*outermost, *origin.frames))


def _assemble(events: Iterable[Event]) -> Iterator[_Traceback]:
    found: list[_Traceback] = []
    current: dict[int | None, _Traceback] = {}
    marks: dict[int | None, tuple[str, int]] = {}
    for event in events:
        assert isinstance(event.means, TracebackPart)
        part, rank, line = event.means.part, event.integer("rank"), line_of(event.position)
        if part in ("chain", "ignored"):
            marks[rank] = (part, line)
            continue
        previous = current.get(rank)
        is_open = previous and not previous.exception and line - line_of(previous.last) <= _LINES_BETWEEN_FRAMES
        traceback = previous if is_open else None
        if rank in marks or (traceback and part == "header" and (traceback.ignored or not traceback.has_header)):
            traceback = None
        if traceback is None:
            mark, marked_line = marks.pop(rank, ("", 0))
            mark = mark if line - marked_line <= _LINES_AFTER_A_MARK else ""
            if part == "raise" or (part == "exception" and not event.fields.get(AT_START) and not mark):
                continue
            traceback = current[rank] = _Traceback(event.position, event.position, rank, event.text("host"))
            traceback.chained = mark == "chain"
            traceback.ignored = mark == "ignored" or bool(traceback.chained and previous and previous.ignored)
            found.append(traceback)
        traceback.last = event.position
        if part == "frame":
            traceback.frames.append(Frame(event.text("file"), event.integer("line"), event.text("function")))
            if traceback.hint and traceback.hint.means == TracebackPart("raise"):
                traceback.hint = None
        elif part == "exception":
            traceback.exception = event
        else:
            traceback.has_header |= part == "header"
            traceback.hint = event if event.text("exception") else traceback.hint
    return (tb for tb in found if not tb.ignored and (tb.has_header or tb.exception))


def _failure(traceback: _Traceback, source: int, known: Sequence[Known]) -> Failure:
    line = traceback.exception or traceback.hint
    failure = Failure(
        Point(source, line.position if line else traceback.last),
        Cause.ERROR,
        traceback.start,
        exception=line.text("exception") if line else None,
        message=line.text("message") if line else "",
        frames=tuple(traceback.frames),
        rank=traceback.rank,
        host=traceback.host or None,
        is_traceback=traceback.has_header or bool(traceback.frames),
        cut_off=traceback.exception is None,
    )
    said = f"{failure.exception}: {failure.message}"
    folded = fold(said.encode(errors="replace"))
    for entry in known if line else ():
        if entry.cues and not any(fold(cue.encode()) in folded for cue in entry.cues):
            continue
        if (match := search(entry.regex, said)) and (
            not entry.frame or any(search(entry.frame, f"{f.file} in {f.function}") for f in failure.frames[-3:])
        ):
            return _with_meaning(
                failure,
                entry.means,
                {"message": failure.message} | {k: v for k, v in match.groupdict().items() if v and k != "message"},
            )
    files = [frame.file for frame in failure.frames]
    if (
        failure.cut_off
        and files
        and (all("runpy" in file for file in files) or any(map(_LAUNCHER_FRAME.search, files)))
    ):
        return replace(failure, cause=Cause.WRAPPER)
    return failure


def _integer(value: Any) -> int | None:
    try:
        return int(float(value))
    except (TypeError, ValueError, OverflowError):
        return None


def _with_meaning(failure: Failure, means: Stop | NonFinite, fields: dict[str, Any]) -> Failure:
    rank = _integer(fields.get("rank"))
    failure = replace(
        failure,
        point=failure.point._replace(step=_integer(fields.get("step"))),
        rank=failure.rank if rank is None else rank,
        host=fields.get("host") or failure.host,
        message=fields.get("message", ""),
    )
    if isinstance(means, NonFinite):
        return replace(failure, non_finite=means, metric=fields.get("metric", ""))
    code = _integer(fields.get("code")) or 0
    signal = str(fields.get("signal") or (-code if code < 0 else code - 128 if 128 < code < 160 else "")).lower()
    cause = means.cause
    if signal and cause in (Cause.SIGNAL, Cause.WRAPPER):
        cause = next((named for named, names in _SIGNALS.items() if signal in names), Cause.SIGTERM)
    from_launcher = means.cause is Cause.WRAPPER
    return replace(failure, cause=cause, explanation=means.explanation, fix=means.fix, from_launcher=from_launcher)
