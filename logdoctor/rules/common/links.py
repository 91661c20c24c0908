"""What each kind of finding follows from, unless its rule says otherwise."""

from collections.abc import Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from logdoctor.model.findings import Finding, Kind, Trait
from logdoctor.model.timeline import Attempt

_MOST_READINGS_BETWEEN = 5
"""Trouble that begins this soon after a recovery belongs to the same episode."""


class Timing(IntEnum):
    """When a numeric fault really began, compared with the others of its attempt."""

    BEFORE_THE_REST = auto()
    AT_ONSET = auto()
    AFTER_THE_REST = auto()


class Link(NamedTuple):
    cause: Finding
    merged: Finding | None = None
    """If the finding is only evidence, and is not reported by itself: what the cause becomes."""


def usual_link(finding: Finding, earlier: Sequence[Finding], attempt: Attempt) -> Link | None:
    """Returns the link to the cause that the finding's kind suggests."""
    if finding.kind is Kind.NUMERIC:
        causes = [other for other in numeric_causes(earlier) if _leads_into(other, finding, attempt)]
        return Link(causes[-1]) if causes else None
    if finding.kind is Kind.SYMPTOM:
        causes = lasting_errors(earlier)
        return Link(causes[-1], merged=causes[-1]) if causes else None
    if finding.is_ending:
        return None
    return next((Link(other) for other in earlier if other.is_ending), None)


def numeric_causes(findings: Sequence[Finding]) -> list[Finding]:
    """Returns the numeric findings that can lead to others."""
    return [f for f in findings if f.kind is Kind.NUMERIC and Trait.CAUSES_NOTHING not in f.traits]


def lasting_errors(findings: Sequence[Finding]) -> list[Finding]:
    """Returns the numeric errors that the run never recovered from."""
    return [f for f in numeric_causes(findings) if f.until is None and f.severity == "error"]


def _leads_into(cause: Finding, effect: Finding, attempt: Attempt) -> bool:
    """Whether the cause was still going on, or had only just passed, when the effect began."""
    if cause.until is None or effect.onset is None or not cause.until.precedes(effect.onset):
        return True
    main = attempt.main
    if main is None or Trait.AT_START in cause.traits:
        return False
    return main.count_before(effect.onset) - main.count_before(cause.until) <= _MOST_READINGS_BETWEEN
