"""Decides when a failure is certain enough to kill a job for. This asks far more than a finding does."""

from logdoctor.model.vocabulary import Cause
from logdoctor.pipeline import Analysis
from logdoctor.rules import RULES

_BRIEF, _LONG = 30, 300
"""Quiet intervals to wait: if the ending is the last thing printed, and if other output followed it."""
_LAUNCHER_LINES = 8
"""A launcher or a scheduler prints a few more lines after the one that is read."""


def is_certainly_dead(analysis: Analysis) -> bool:
    """Whether a process that still prints has an error that its rule is certain of."""
    errors = (finding for finding in analysis.diagnosis.findings if finding.severity == "error")
    return any(RULES[finding.rule].is_certain(analysis.timeline.attempts[-1]) for finding in errors)


def will_be_requeued(analysis: Analysis) -> bool:
    """Cancelling the job now would cancel its next attempt."""
    failures = analysis.timeline.attempts[-1].ending.failures
    return any(failure.cause in (Cause.PREEMPTED, Cause.NODE_FAILURE) for failure in failures)


def quiet_intervals_to_end(analysis: Analysis) -> int | None:
    """How long a file must stay as it is before its ending is believed. None if the process may well go on.

    A script can print a traceback that it caught, and a launcher can restart its workers.
    """
    attempt = analysis.timeline.attempts[-1]
    ending = attempt.ending
    last = max((failure.point for failure in ending.failures), key=lambda point: point.place, default=ending.point)
    if last is None or will_be_requeued(analysis) or (attempt.last_start and last.precedes(attempt.last_start)):
        return None
    lines_after = analysis.sources[0].lines - last.line
    if ending.kind == "killed" or any(failure.from_launcher for failure in ending.failures):
        return _BRIEF if lines_after <= _LAUNCHER_LINES else _LONG
    if ending.kind == "finished" or any(failure.is_final for failure in ending.failures):
        return _BRIEF if not lines_after else _LONG
    return None
