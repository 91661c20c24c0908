"""Gives the verdict, and picks the findings that explain and date it."""

import math
from collections.abc import Sequence

from logdoctor.model.findings import Finding, Kind, Verdict
from logdoctor.model.timeline import Attempt, Timeline
from logdoctor.model.vocabulary import Role

_SHOW_HEALTH = (Role.LOSS, Role.VAL_LOSS, Role.GRAD_NORM, Role.LOSS_SCALE)
"""A rate or a speed alone cannot tell a live run from a dead one."""


def verdict_of(problems: Sequence[Finding], timeline: Timeline, errors: Sequence[str]) -> Verdict:
    """Returns the verdict. `healthy` needs readings that show it, and nothing unread that speaks against it."""
    if problems:
        return "failed" if any(finding.severity == "error" for finding in problems) else "degraded"
    is_accounted_for = not errors and timeline.doubt is None
    return "healthy" if is_accounted_for and any(map(_shows_health, timeline.attempts)) else "unknown"


def _shows_health(attempt: Attempt) -> bool:
    main = attempt.main
    is_scored = main is not None and main.is_score and math.isfinite(main.value[-1])
    has_signs = is_scored or any(series.role in _SHOW_HEALTH for series in attempt.series)
    return bool(attempt.skips) or attempt.counts_skips or has_signs


def root_of(problems: Sequence[Finding]) -> Finding | None:
    """Returns the first cause of the first error or, if there is none, of the first warning."""
    worst = [finding for finding in problems if finding.severity == "error"] or problems
    root = worst[0] if worst else None
    by_rule = {(finding.attempt, finding.rule): finding for finding in problems}
    while root and root.caused_by and (cause := by_rule.get((root.attempt, root.caused_by))):
        root = cause
    return root


def trouble_of(story: Sequence[Finding], root: Finding) -> Finding:
    """Returns the finding that a good checkpoint must precede: an estimate can reach back before the root."""
    dated = [f for f in story if f.onset_estimated and f.earliest_step is not None and f.severity == "error"]
    return dated[0] if dated and root.kind is Kind.NUMERIC else root
