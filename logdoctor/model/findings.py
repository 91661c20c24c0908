"""What a rule reports."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, NamedTuple

from logdoctor.model.origin import Origin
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
    """Facts about a finding that matter beyond its own rule. For the rest, a rule has an enum of its own."""

    AT_START = auto()
    RATE_RISING = auto()
    POINTS_AT_DATA = auto()
    UPDATES_SKIPPED = auto()
    FINITE_LOSS = auto()
    CAUSES_NOTHING = auto()
    SCORE_FELL = auto()


class Moment(NamedTuple):
    """One row of the story. An estimate has a step but no line."""

    label: str
    point: Point | None
    estimated_step: int | None = None


class FirstNan(NamedTuple):
    point: Point
    earliest_step: int | None
    metric: str
    origin: Origin | None = None


@dataclass(frozen=True, kw_only=True)
class Finding:
    severity: Severity
    summary: str
    moments: tuple[Moment, ...]
    """The lines that show it."""
    sequel: str = ""
    """A shorter summary, for a headline that has already told the cause."""
    onset: Point | None = None
    """Where it first shows. Its step is the onset, which may be an estimate from before that line."""
    onset_estimated: bool = False
    until: Point | None = None
    """Where the run recovered, if it did."""
    last_good: Point | None = None
    """The last place where all was still well."""
    earliest_step: int | None = None
    """The first step at which it can have begun."""
    rank: int | None = None
    details: tuple[str, ...] = ()
    unknowns: tuple[str, ...] = ()
    """What the log does not show about it."""
    traits: frozenset[Enum] = frozenset()
    first_nan: FirstNan | None = None
    is_ending: bool = False
    """The process stopped because of it."""

    # A check leaves these alone: the diagnosis fills them in.
    rule: str = ""
    kind: Kind = Kind.SYMPTOM
    attempt: int = 0
    caused_by: str | None = None
    advice: tuple[Advice, ...] = ()

    @property
    def predates_log(self) -> bool:
        """Whether the log shows neither a good reading before it nor a step before which it cannot have begun."""
        return self.last_good is None and self.earliest_step is None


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
