"""What the rules about endings share: where it happened, and what the other ranks said."""

import re
from collections.abc import Iterator

from logdoctor import wording
from logdoctor.findings import Finding, Moment, Trait
from logdoctor.parsing.vocabulary import Cause
from logdoctor.timeline.ending import VICTIMS
from logdoctor.timeline.model import Attempt, Failure, Frame

_LIBRARY = re.compile(r"(?:site|dist)-packages|[/\\][Ll]ib[/\\](?:python[\d.]+[/\\]|\w+\.py)|^<frozen|runpy\.py")
_OPERATION = re.compile(r"OpType=_?(\w+)")
_MESSAGE_WIDTH = 160

BRIEFLY = {
    Cause.GPU_MEMORY: "out of memory",
    Cause.HOST_MEMORY: "out of host memory",
    Cause.SHARED_MEMORY: "out of shared memory",
    Cause.SIGKILL: "killed by SIGKILL",
    Cause.SEGFAULT: "segmentation fault",
    Cause.ABORT: "aborted",
    Cause.SIGTERM: "terminated",
    Cause.PEER_LOST: "lost its connection to another rank",
}


def when(attempt: Attempt, failure: Failure) -> str:
    point = failure.point
    if point[2:] == (None, None, None):
        return " before any step was logged" if not attempt.trained and attempt.started else ""
    has_begun = attempt.track is not None and attempt.track.value[-1] and point.step == attempt.track.step[-1]
    return f" {'in' if has_begun else 'after'} {wording.place(point)}"


def who(failure: Failure, otherwise: str = "The run") -> str:
    if failure.rank is None:
        return otherwise
    return f"Rank {failure.rank}" + (f" on {failure.host}" if failure.host and failure.host != "localhost" else "")


def said(failure: Failure) -> str:
    message = failure.message.strip()
    if len(message) > _MESSAGE_WIDTH:
        message = message[:_MESSAGE_WIDTH].rpartition(" ")[0] + "…"
    return f"{failure.exception}: {message}" if message and not failure.cut_off else failure.exception or "an error"


def own_frame(failure: Failure) -> Frame | None:
    """The deepest frame outside installed libraries."""
    return next((frame for frame in reversed(failure.frames) if not _LIBRARY.search(frame.file)), None)


def describe_frame(frame: Frame) -> str:
    return (
        frame.file
        + ("" if frame.line is None else f", line {frame.line}")
        + (f", in {frame.function}" if frame.function else "")
    )


def briefly(failure: Failure) -> str:
    if failure.cause is Cause.PEER_TIMEOUT:
        operation = _OPERATION.search(failure.message)
        return f"waiting in {operation[1].lower().replace('allr', 'all-r').replace('allg', 'all-g') if operation else 'a collective'}"
    return BRIEFLY.get(failure.cause) or failure.exception or failure.cause.replace("_", " ")


def by_rank(attempt: Attempt) -> Iterator[str]:
    """`ranks 0-6: waiting in all-reduce; rank 7: out of memory`."""
    first: dict[int, str] = {}
    for failure in sorted(attempt.ending.failures, key=lambda failure: failure.from_launcher):
        if failure.rank is not None and failure.cause is not Cause.WRAPPER:
            first.setdefault(failure.rank, briefly(failure))
    groups: dict[str, list[int]] = {}
    for rank, what in sorted(first.items()):
        groups.setdefault(what, []).append(rank)
    if len(first) > 1:
        yield wording.sentence("; ".join(f"{wording.ranks(members)}: {what}" for what, members in groups.items()))


def ending_finding(
    attempt: Attempt,
    summary: str,
    label: str,
    details: tuple[str, ...] = (),
    unknowns: tuple[str, ...] = (),
    traits: frozenset[Trait] = frozenset(),
) -> Finding:
    cause, raised = attempt.ending.cause, attempt.ending.raised
    assert cause is not None
    moments = [Moment(label, cause.point)]
    if raised and raised.point != cause.point:
        moments.append(Moment(f"{raised.exception}, a consequence", raised.point))
    victim = next((failure for failure in attempt.ending.failures if failure.cause in VICTIMS), None)
    if victim and cause.cause not in VICTIMS:
        moments.append(Moment(f"{who(victim, 'Another rank').lower()} gives up waiting, a consequence", victim.point))
    return Finding(
        severity="error",
        summary=wording.sentence(summary),
        moments=tuple(moments),
        onset=cause.point,
        last_good=cause.point,
        rank=cause.rank,
        details=(
            *filter(None, [cause.explanation and wording.sentence(cause.explanation)]),
            *details,
            *by_rank(attempt),
        ),
        unknowns=unknowns,
        traits=traits,
        is_ending=True,
    )
