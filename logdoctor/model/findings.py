"""What a rule reports."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple

from logdoctor.model.timeline import Point, Saved

Severity = Literal["error", "warning", "info"]
Verdict = Literal["failed", "degraded", "healthy", "unknown"]
Limits = Mapping[str, float]


class Threshold(NamedTuple):
    default: float
    reason: str


class Kind(Enum):
    """The kinds of rule, in the order in which a story tells their findings."""

    NUMERIC = auto()
    """The numbers go wrong, so that checkpoints from then on may be spoilt."""
    SYMPTOM = auto()
    """The run goes on, but badly."""
    ENDING = auto()
    """The process stopped."""


class Advice(NamedTuple):
    """One thing to try. Its id never changes."""

    id: str
    text: str


class Trait(Enum):
    """What advice needs to know about a finding."""

    AT_START = auto()
    SUDDEN = auto()
    BUILD_UP = auto()
    GRADIENT_FIRST = auto()
    OPERATION_NAMED = auto()
    SKIPPED = auto()
    FINITE_LOSS = auto()
    AFTER_RESUME = auto()
    RATE_RISING = auto()
    RATE_ZERO = auto()
    ZERO_LOSS = auto()
    POINTS_AT_DATA = auto()
    DATA_WAIT = auto()
    FRAGMENTED = auto()
    SHARED_GPU = auto()
    HUGE_ALLOCATION = auto()
    LATE = auto()
    CRASH_LOOP = auto()


class Moment(NamedTuple):
    """One row of the story. An estimate has a step but no line."""

    label: str
    point: Point | None
    estimated_step: int | None = None


class FirstNan(NamedTuple):
    point: Point
    earliest_step: int | None
    metric: str


@dataclass(frozen=True, kw_only=True)
class Finding:
    severity: Severity
    summary: str
    moments: tuple[Moment, ...]
    sequel: str = ""
    """A shorter summary, for a headline that has already told the cause."""
    rule: str = ""
    kind: Kind = Kind.SYMPTOM
    attempt: int = 0
    onset: Point | None = None
    """Where it first shows. Its step is the onset, which may be an estimate from before that line."""
    onset_estimated: bool = False
    until: Point | None = None
    """Where the run recovered, if it did."""
    last_good: Point | None = None
    """The last place where all was still well."""
    earliest_step: int | None = None
    rank: int | None = None
    caused_by: str | None = None
    details: tuple[str, ...] = ()
    unknowns: tuple[str, ...] = ()
    traits: frozenset[Trait] = frozenset()
    first_nan: FirstNan | None = None
    is_ending: bool = False
    advice: tuple[Advice, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    """All that is concluded about a run. `root`, `story` and `trouble` are members of `findings`."""

    verdict: Verdict
    findings: tuple[Finding, ...]
    root: Finding | None
    """The first cause."""
    story: tuple[Finding, ...]
    """The problems of the root's attempt, from cause to consequence."""
    trouble: Finding | None
    """The finding whose onset dates the trouble: the root, unless an estimate reaches back before it."""
    checkpoint: Saved | None
    """The last one that precedes the trouble."""
    advice: tuple[Advice, ...]
    """Best first."""
    errors: tuple[str, ...]
    """Faults in logdoctor or a plugin."""
    rules_off: tuple[str, ...]

    @property
    def problems(self) -> list[Finding]:
        """The errors and warnings of all attempts."""
        return [finding for finding in self.findings if finding.severity != "info"]
