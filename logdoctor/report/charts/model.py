"""What a chart shows, in the log's own units."""

from dataclasses import dataclass, replace
from string import ascii_uppercase
from typing import NamedTuple, Self

from logdoctor.model.arrays import Floats, Ints, Mask
from logdoctor.model.vocabulary import Role

Span = tuple[float, float]
Curve = list[tuple[float, float]]
"""Steps and their values."""


def letter(index: int) -> str:
    """Returns the letter of a link of the chain: A to Z, then A2. Steps, lines and advice already have numbers."""
    rounds, place = divmod(index, len(ascii_uppercase))
    return ascii_uppercase[place] + (str(rounds + 1) if rounds else "")


@dataclass(frozen=True, eq=False)
class Trace:
    """One line of a chart."""

    name: str
    role: Role
    x: Floats
    value: Floats
    line: Ints
    stroke: Ints
    """Readings are joined only within one stroke. A restart or a gap begins the next."""
    qualifier: str = ""
    """What follows the name in a legend, such as the rank."""
    style: int = 0
    abandoned: bool = False
    """Steps that a later attempt did again."""
    source: str = ""
    trend: "Trace | None" = None

    def __len__(self) -> int:
        return len(self.x)

    def take(self, keep: Mask | Ints) -> Self:
        """Returns the trace with only the chosen readings."""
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
