"""Any other fatal exception, or a native crash.

## What it detects
The first real exception, unwrapped from launchers, DataLoader workers and chains; a traceback that is cut off;
segfaults, device-side asserts, hardware errors and a full disk; and restarts that fail again without progress. An
exception that only follows from another finding is that finding's evidence instead.

## Why it matters
The last error in a log is often only a wrapper.

## When it is wrong
A script that prints a traceback and then goes quiet may have caught it. Exceptions that are ignored, or that
training continues after, are not endings.

## What to try
Start at the deepest frame in your own code, which the report names.
"""

from collections.abc import Iterator
from dataclasses import replace

from logdoctor import wording
from logdoctor.findings import Finding, Limits, Moment, Threshold, Trait
from logdoctor.parsing.vocabulary import Cause
from logdoctor.rules._endings import describe_frame, ending_finding, own_frame, said, when, who
from logdoctor.timeline.ending import FROM_OUTSIDE, VICTIMS
from logdoctor.timeline.model import Attempt, Failure

THRESHOLDS = {
    "loop": Threshold(3, "Attempts in a row that die no further on than the first. Two can be one manual retry.")
}

_NATIVE = {
    Cause.SEGFAULT: "died of a segmentation fault",
    Cause.ABORT: "was aborted by native code",
    Cause.DISK_FULL: "ran out of disk space",
    Cause.DEVICE_ASSERT: "hit a device-side assert",
    Cause.HARDWARE: "hit a GPU hardware error",
    Cause.DIVERGED: "was stopped by its own check on the loss",
}
_FOR_OTHER_RULES = FROM_OUTSIDE | VICTIMS | {Cause.GPU_MEMORY, Cause.HOST_MEMORY, Cause.SHARED_MEMORY}


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    cause = attempt.ending.cause
    if caught := [
        failure
        for failure in attempt.survived
        if failure.exception and failure.cause is Cause.ERROR and not failure.non_finite
    ]:
        more = f", as were {len(caught) - 1:,} more" if caught[1:] else ""
        summary = f"{caught[0].exception} was printed{more}, but training went on."
        yield Finding(severity="info", summary=summary, moments=(Moment("not fatal", caught[0].point),))
    if cause is None:
        return
    loop = _loop_length(attempt)
    looping = f"It died {loop} times in a row without getting further." if loop >= limits["loop"] else ""
    if cause.cause not in _FOR_OTHER_RULES:
        finding = _crash(attempt, cause)
        yield (
            replace(finding, summary=f"{finding.summary} {looping}", traits=frozenset({Trait.CRASH_LOOP}))
            if looping
            else finding
        )
    elif looping and cause.cause not in FROM_OUTSIDE - {Cause.SIGKILL}:
        moments = (Moment("the same failure again", cause.point),)
        yield Finding(
            severity="error", summary=looping, moments=moments, onset=cause.point, traits=frozenset({Trait.CRASH_LOOP})
        )


def _crash(attempt: Attempt, cause: Failure) -> Finding:
    subject, time = who(cause), when(attempt, cause)
    unknowns: tuple[str, ...] = ()
    if cause.cause in _NATIVE:
        summary, label = f"{subject} {_NATIVE[cause.cause]}{time}", cause.exception or cause.cause.replace("_", " ")
    elif cause.cause is Cause.WRAPPER:
        summary, label = f"{subject} failed{time}, and this log has only the report of that", "the failure is reported"
        unknowns = ("The error itself. Look above this excerpt, in stderr, or in the failed rank's own log.",)
    elif cause.exception is None:
        summary = f"{subject} crashed{time}, and " + (
            "its traceback is cut off before the exception" if cause.cut_off else "said why"
        )
        label, unknowns = (
            "the traceback",
            ("The exception, which is the traceback's last line.",) if cause.cut_off else (),
        )
    else:
        summary, label = f"{subject} crashed{time} with {said(cause)}", cause.exception
    frame = own_frame(cause)
    details = [f"Deepest frame in your code: {describe_frame(frame)}."] if frame else []
    if cause.cause is Cause.DEVICE_ASSERT:
        details = ["CUDA reports it late, so the Python traceback may point at an innocent line."]
    return ending_finding(attempt, wording.sentence(summary), label, tuple(details), unknowns)


def _loop_length(attempt: Attempt) -> int:
    def reached(one: Attempt) -> int:
        return (one.last.step or 0) if one.last else -1

    def failure(one: Attempt) -> tuple[Cause, str | None] | None:
        return (one.ending.cause.cause, one.ending.cause.exception) if one.ending.cause else None

    length, earlier = 1, attempt.previous
    while (
        earlier
        and failure(earlier) == failure(attempt)
        and reached(attempt) <= reached(earlier) + (attempt.interval or 1)
    ):
        length, earlier = length + 1, earlier.previous
    return length
