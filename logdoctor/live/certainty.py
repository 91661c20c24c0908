"""Decides when a failure is certain enough to kill a job for. This asks far more than a finding does."""

import numpy as np

from logdoctor.analysis import Analysis
from logdoctor.parsing.vocabulary import Average, Role
from logdoctor.rules._levels import tail_start
from logdoctor.rules._scales import histories
from logdoctor.timeline.ending import FROM_OUTSIDE, VICTIMS
from logdoctor.timeline.model import Attempt, Series

LINES = 3
STEPS = 50


def is_certainly_dead(analysis: Analysis) -> bool:
    """For a process that still prints."""
    attempt = analysis.timeline.attempts[-1]
    fatal = {finding.rule for finding in analysis.judgement.findings if finding.severity == "error"}
    return ("first-nan" in fatal and _nan_lasts(attempt)) or (
        "loss-scale-collapse" in fatal and _collapse_lasts(attempt)
    )


def has_ended(analysis: Analysis) -> bool:
    """Whether the log says that the process is gone. A traceback alone may have been caught."""
    ending = analysis.timeline.attempts[-1].ending
    return ending.kind == "finished" or any(
        failure.from_launcher
        or failure.cause in FROM_OUTSIDE | VICTIMS
        or ending.kind == "killed"
        or (
            failure.frames and failure.frames[0].function in ("<module>", "_run_module_as_main") and not failure.cut_off
        )
        for failure in ending.failures
    )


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
    skipped = any(guard.means.skipped for guard in attempt.guards)
    needed = 0 if no_scaler and not skipped else STEPS
    return len(steps) >= LINES and max(steps) - min(steps) + 1 >= needed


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
    return len(np.unique(counter[-1000:])) >= LINES and bool(np.ptp(counter) + 1 >= steps)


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
