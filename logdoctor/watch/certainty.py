"""Decides when a failure is certain enough to kill a job for. This asks far more than a finding does."""

import numpy as np

from logdoctor.model.position import line_of
from logdoctor.model.timeline import Attempt, Series
from logdoctor.model.vocabulary import Average, Cause, Role
from logdoctor.pipeline import Analysis
from logdoctor.rules._levels import tail_start
from logdoctor.rules._scales import histories
from logdoctor.timeline.survival import is_final

LINES = 3
STEPS = 50
_BRIEF, _LONG = 30, 300
_LAUNCHER_LINES = 8


def is_certainly_dead(analysis: Analysis) -> bool:
    """For a process that still prints."""
    attempt = analysis.timeline.attempts[-1]
    fatal = {finding.rule for finding in analysis.judgement.findings if finding.severity == "error"}
    return ("first-nan" in fatal and _nan_lasts(attempt)) or (
        "loss-scale-collapse" in fatal and _collapse_lasts(attempt)
    )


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
    last = max((failure.point for failure in ending.failures), key=lambda point: point[:2], default=ending.point)
    if last is None or will_be_requeued(analysis) or (attempt.last_start and last.precedes(attempt.last_start)):
        return None
    lines_after = analysis.sources[0].lines - line_of(last.position)
    if ending.kind == "killed" or any(failure.from_launcher for failure in ending.failures):
        return _BRIEF if lines_after <= _LAUNCHER_LINES else _LONG
    if ending.kind == "finished" or any(map(is_final, ending.failures)):
        return _BRIEF if not lines_after else _LONG
    return None


def _nan_lasts(attempt: Attempt) -> bool:
    no_scaler = attempt.has_scaler is False
    losses = [
        s
        for s in attempt.with_role(Role.LOSS)
        if attempt.loss is None or s.name == attempt.loss.name or s.average is Average.RUNNING
    ]
    if any(_stays_non_finite(loss, 0 if no_scaler else STEPS) for loss in losses):
        return True
    if any(
        _stays_non_finite(norm, STEPS)
        for norm in attempt.with_role(Role.GRAD_NORM)
        if norm.average is Average.INSTANT or no_scaler
    ):
        return True
    # Some trainers tell of a NaN loss only by a message, or by leaving the loss out.
    finite = attempt.loss.finite if attempt.loss else None
    since = finite.point(-1) if finite else None
    reports = [
        g.point for g in attempt.guards if g.means.role is Role.LOSS and (since is None or since.precedes(g.point))
    ]
    steps = {point.step for point in reports if point.step is not None}
    if no_scaler and not any(guard.means.skipped for guard in attempt.guards):
        return len(steps) >= LINES
    # A few scattered messages between two log lines are only a few skipped batches.
    lines = {attempt.track.count_before(point) for point in reports} if attempt.track else set()
    return len(steps) >= STEPS or (len(lines) >= LINES and bool(steps) and max(steps) - min(steps) + 1 >= STEPS)


def _stays_non_finite(series: Series, steps: int) -> bool:
    tail = series.take(slice(tail_start(~np.isfinite(series.value)), None))
    if len(tail) < LINES:
        return False
    # One NaN spoils a running mean to the end of its epoch.
    if series.average is Average.RUNNING and steps:
        return bool(tail.epoch[-1] - tail.epoch[0] >= LINES - 1)
    counter = next((c for c in (tail.step, tail.batch) if not np.isnan(c[[0, -1]]).any()), None)
    if counter is None:
        return len(tail) >= steps or bool(tail.epoch[-1] - tail.epoch[0] >= LINES)
    return len(np.unique(counter[-1000:])) >= LINES and bool(np.nansum(np.maximum(np.diff(counter), 0)) + 1 >= steps)


def _collapse_lasts(attempt: Attempt) -> bool:
    for history in histories(attempt):
        start = max(tail_start(history.joined) - 1, 0) if history.announced else tail_start(history.scale < 1)
        if len(history.scale) - start < LINES:
            continue
        span = np.nan_to_num(history.step[-1] - history.step[start]) + 1
        is_unbroken = history.announced and history.skipped[start:].sum() >= STEPS
        if is_unbroken or (span >= STEPS and history.scale[-1] < 2.0**-12):
            return True
    return False
