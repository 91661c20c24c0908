"""One rank died or hung, and the others gave up waiting for it.

## What it detects
NCCL and gloo timeouts and lost connections. The ranks that report them are the ones waiting, so it names the ranks
that stayed silent. If a rank shows an exception of its own, that is the finding and these lines are its evidence.

## Why it matters
The timeout is the loudest error in the log and never the cause.

## When it is wrong
If only some ranks' output is here, "silent" may only mean missing. A long evaluation or save on one rank also trips it.

## What to try
Read the silent rank's own log, and its node's kernel log. A longer timeout rarely helps.
"""

import re
from collections.abc import Iterator
from dataclasses import replace

from logdoctor import wording
from logdoctor.findings import Finding, Limits, Moment
from logdoctor.parsing.vocabulary import Cause
from logdoctor.rules._endings import briefly, ending_finding, when, who
from logdoctor.timeline.ending import VICTIMS
from logdoctor.timeline.model import Attempt

_TIMEOUT = re.compile(r"Timeout\(ms\)=(\d{1,12})")


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    cause = attempt.ending.cause
    victims = [failure for failure in attempt.ending.failures if failure.cause in VICTIMS]
    if cause is None or not victims:
        return
    waiting = {victim.rank for victim in victims if victim.rank is not None}
    if cause.cause not in VICTIMS:
        if cause.from_launcher:
            yield Finding(
                severity="error",
                summary=wording.sentence(
                    f"{wording.ranks(waiting) if waiting else 'the other ranks'} then failed for want of {who(cause, 'It').lower()}"
                ),
                moments=(Moment("another rank fails with it", victims[0].point),),
                onset=cause.point,
                rank=cause.rank,
            )
        return

    known = {series.rank for series in attempt.series if series.rank is not None} | set(range(max(waiting, default=0)))
    silent = known - waiting if waiting else set()
    reporter = wording.ranks(waiting) if waiting else "a rank"
    if cause.cause is Cause.PEER_TIMEOUT:
        summary = f"The job hung{when(attempt, cause)}: {reporter} timed out {briefly(cause)}"
    else:
        summary = f"The job broke apart{when(attempt, cause)}: {reporter} lost contact with another rank"
    suspects = (
        f"Suspect {wording.ranks(silent)}, which reported nothing."
        if silent
        else "Suspect a rank that reported nothing."
    )
    details = [f"The ranks that report are the ones that were waiting. {suspects}"]
    if timeout := _TIMEOUT.search(cause.message):
        details.append(f"The hang began at least {wording.duration(int(timeout[1]) / 1000)} before that message.")
    unknowns = ("Why that rank stopped. Its own log and its node's `dmesg` may say.",)
    finding = ending_finding(attempt, summary, briefly(cause), tuple(details), unknowns)
    yield replace(finding, rank=min(silent) if len(silent) == 1 else None)
