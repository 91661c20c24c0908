"""A signal, the scheduler or Ctrl-C ended the run.

## What it detects
SLURM's time limit, pre-emption and cancellation, a hang-up, Ctrl-C, and a bare `Killed` or killed DataLoader worker.
A launcher's clean-up signals after another failure do not count.

## Why it matters
The training itself may be fine, and can go on from its last checkpoint.

## When it is wrong
SIGKILL names no sender. It is usually the kernel's out-of-memory killer, but it is reported as `out-of-memory` only
when the log confirms that.

## What to try
Resume. After a SIGKILL, check `dmesg` or `sacct` for memory first.
"""

from collections.abc import Iterator

from logdoctor.findings import Finding, Limits
from logdoctor.parsing.vocabulary import Cause
from logdoctor.rules._endings import ending_finding, when, who
from logdoctor.timeline.model import Attempt

_WHAT = {
    Cause.TIME_LIMIT: ("reached its time limit", "time limit"),
    Cause.PREEMPTED: ("was pre-empted by the scheduler", "pre-empted"),
    Cause.NODE_FAILURE: ("was cancelled because a node failed", "node failure"),
    Cause.CANCELLED: ("was cancelled through the scheduler", "cancelled"),
    Cause.SIGKILL: ("was killed by SIGKILL", "SIGKILL"),
    Cause.SIGTERM: ("was told to stop by a signal from outside", "terminated"),
    Cause.HANGUP: ("was ended by a hang-up (SIGHUP), as when its terminal closes,", "hang-up"),
    Cause.INTERRUPT: ("was interrupted with Ctrl-C", "Ctrl-C"),
}


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    cause = attempt.ending.cause
    if cause is None or cause.cause not in _WHAT:
        return
    what, label = _WHAT[cause.cause]
    if cause.cause is not Cause.SIGKILL:
        yield ending_finding(attempt, f"The run {what}{when(attempt, cause)}".rstrip(","), label)
        return
    victim = "A worker process" if cause.exception and not cause.from_launcher else who(cause)
    yield ending_finding(
        attempt,
        f"{victim} {what}{when(attempt, cause)}, probably for lack of host memory",
        label,
        unknowns=(
            "Who sent the signal. `dmesg -T`, or `sacct -j JOB -o State,MaxRSS`, shows whether it was for memory.",
        ),
    )
