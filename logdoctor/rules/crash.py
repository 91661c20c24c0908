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

from logdoctor.model import wording
from logdoctor.model.findings import Finding, Limits, Moment, Threshold, Trait
from logdoctor.model.timeline import Attempt, Failure
from logdoctor.model.vocabulary import Cause
from logdoctor.rules._endings import briefly, ending_finding, said, shortened, when, where_in_code, who
from logdoctor.timeline.ending import FROM_OUTSIDE, VICTIMS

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
_LOOPING = frozenset({Trait.CRASH_LOOP})


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    yield from _caught(attempt)
    cause = attempt.ending.cause
    if cause is None:
        return
    length = _loop_length(attempt)
    loop = f"It died {length} times in a row without getting further." if length >= limits["loop"] else ""
    if cause.cause not in _FOR_OTHER_RULES:
        finding = _crash(attempt, cause)
        yield replace(finding, summary=f"{finding.summary} {loop}", traits=_LOOPING) if loop else finding
    elif loop and cause.cause not in FROM_OUTSIDE - {Cause.SIGKILL}:
        moments = (Moment("the same failure again", cause.point),)
        yield Finding(severity="error", summary=loop, moments=moments, onset=cause.point, traits=_LOOPING)


def _caught(attempt: Attempt) -> Iterator[Finding]:
    plain = (Cause.ERROR, Cause.DISK_FULL)
    caught = [one for one in attempt.survived if one.exception and one.cause in plain and not one.non_finite]
    if caught:
        others = f" and {wording.count(len(caught) - 1, 'more error')} were" if caught[1:] else " was"
        summary = f"{caught[0].exception}{others} printed, but training went on."
        yield Finding(severity="info", summary=summary, moments=(Moment("not fatal", caught[0].point),))


def _crash(attempt: Attempt, cause: Failure) -> Finding:
    subject, time = who(cause), when(attempt, cause)
    details, unknowns = where_in_code(cause), []
    label = cause.exception or "the error"
    if cause.cause in _NATIVE:
        quoted = cause.cause in (Cause.ABORT, Cause.HARDWARE) and cause.message
        summary = f"{subject} {_NATIVE[cause.cause]}{time}" + (f": {shortened(cause.message)}" if quoted else "")
        label = briefly(cause)
    elif cause.cause is Cause.WRAPPER and (cause.from_launcher or not cause.exception):
        what = f"exited with code {cause.code}" if cause.code else "failed"
        summary, label = f"{subject} {what}{time}, and this log does not show why", "the failure is reported"
        details, unknowns = [], ["The error itself. Look above this excerpt, in stderr, or in the failed rank's log."]
    elif cause.cut_off and cause.exception is None:
        summary, label = f"{subject} crashed{time}, and its traceback is cut off before the exception", "the traceback"
        unknowns = ["The exception, which is the traceback's last line."]
    elif cause.exception or cause.message:
        summary = f"{subject} crashed{time} with {said(cause)}"
    else:
        summary = f"{subject} crashed{time}"
    if cause.cause is Cause.DEVICE_ASSERT:
        details = ["CUDA reports it late, so the Python traceback may point at an innocent line."]
    elif cause.exception and cause.signal:
        details = []  # a signal handler raised it, wherever the main process happened to be
    return ending_finding(attempt, summary, label, tuple(details), tuple(unknowns))


def _loop_length(attempt: Attempt) -> int:
    length, earlier = 1, attempt.previous
    while earlier and _death(earlier) == _death(attempt) and not _got_further(attempt, earlier):
        length, earlier = length + 1, earlier.previous
    return length


def _death(attempt: Attempt) -> tuple[Cause, str | None] | None:
    cause = attempt.ending.cause
    return (cause.cause, cause.exception) if cause else None


def _got_further(attempt: Attempt, earlier: Attempt) -> bool:
    now, then = attempt.last, earlier.last
    if now is None or then is None:
        return now is not None
    if now.step is not None and then.step is not None:
        return now.step > then.step + (attempt.interval or 1)
    return (now.epoch or 0, now.batch or 0) > (then.epoch or 0, then.batch or 0)
