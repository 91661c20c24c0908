"""What a chart shows, in the log's own units and with its text already redacted."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from logdoctor.model.arrays import Floats, Ints, Mask
from logdoctor.model.vocabulary import Role

Span = tuple[float, float]


@dataclass(frozen=True, eq=False)
class Trace:
    label: str
    role: Role
    x: Floats
    value: Floats
    line: Ints
    stroke: Ints
    """Readings are joined only within one stroke. A restart or a gap begins the next."""
    style: int = 0
    abandoned: bool = False
    """Steps that a later attempt did again."""
    source: str = ""
    trend: "Trace | None" = None

    def __len__(self) -> int:
        return len(self.x)

    def take(self, keep: Mask | Ints) -> Self:
        return replace(self, x=self.x[keep], value=self.value[keep], line=self.line[keep], stroke=self.stroke[keep])


class Panel(NamedTuple):
    title: str
    role: Role
    traces: list[Trace]


class Mark(NamedTuple):
    """A moment of the chain, or a finding outside it."""

    letter: str
    x: float
    label: str
    estimated: bool
    line: int | None


class Events(NamedTuple):
    skipped: Floats
    saved: Floats
    restarts: Floats
    last_good: float | None


class Chart(NamedTuple):
    unit: str
    span: Span
    panels: list[Panel]
    marks: list[Mark]
    events: Events
    gaps: list[Span]


class Charts(NamedTuple):
    whole: Chart
    close_up: Chart | None
    left_out: list[str]
