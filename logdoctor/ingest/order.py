"""Turns a log that was exported newest first the right way round. Read backwards, a falling loss is a divergence."""

import re
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import Any, NamedTuple

from logdoctor.ingest.buffering import OPENING_BYTES, at_the_end
from logdoctor.ingest.streams import Step

# Only at the start of a line: further in, it may be an estimate of when the run will end.
_TIMESTAMP = re.compile(rb'(?:\xef\xbb\xbf)?[\["]?(\d{4}[-/]\d\d[-/]\d\d[ T]\d\d:\d\d:\d\d(?:[.,]\d+)?)')
_COUNTER = re.compile(
    rb"(?<![\w/])(?:global_step|step|iter|iteration|epoch|batch)['\"]?[ :=\[#]{0,8}(\d{1,15}(?:\.\d+)?)"
)
_SAMPLE_LINES = 200
_LONGEST_LINE = 400  # beyond that come further redraws of a bar
_LEAST_STAMPED_SHARE = 0.5  # a few stamped lines may come from hosts whose clocks differ
_LEAST_FALLING_SHARE = 0.9  # ranks print out of turn, and a resumed run repeats steps
_FEWEST_FALLING_TIMES = 2
_FEWEST_SUSPICIOUS_STEPS = 3  # a bug report may quote two or three runs in any order
_FEWEST_FALLING_STEPS = 5  # fewer could be a list of the best epochs


class Direction(NamedTuple):
    """How often a value is below and above the one before it."""

    falls: int
    rises: int

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Direction":
        return cls(sum(b < a for a, b in pairwise(values)), sum(b > a for a, b in pairwise(values)))

    def is_backwards(self, fewest_falls: int = _FEWEST_FALLING_TIMES) -> bool:
        return self.falls >= max(fewest_falls, _LEAST_FALLING_SHARE * (self.falls + self.rises))


def oldest_first(head: bytes, name: str, notes: list[str]) -> Step | None:
    """Returns the step that reverses a log whose timestamps, or else whose steps, run backwards."""
    lines = [line for line in head[:OPENING_BYTES].split(b"\n") if line.strip()]
    stamps = [stamp[1] for stamp in map(_TIMESTAMP.match, lines[:_SAMPLE_LINES]) if stamp]
    times = Direction.of(stamps)
    if times.is_backwards() and len(stamps) >= _LEAST_STAMPED_SHARE * len(lines[:_SAMPLE_LINES]):
        notes.append("The log is newest first, so it was read from its end. Line numbers count from there.")
        # An export opens with a timestamp. A file that was reversed line by line may open with its traceback.
        return at_the_end(_entries_reversed if _TIMESTAMP.match(lines[0]) else _lines_reversed, name)
    steps = _direction_of_steps(lines)
    if steps.falls < max(2 * steps.rises, _FEWEST_SUSPICIOUS_STEPS) or times.rises > times.falls:
        return None
    if not steps.is_backwards(_FEWEST_FALLING_STEPS):
        notes.append("Most steps count down, so the log may be newest first. It was read in the order that it has.")
        return None
    notes.append(
        "The steps count down, so the log was taken to be newest first and read from its end. "
        "Line numbers count from there."
    )
    return at_the_end(_lines_reversed, name)


def _direction_of_steps(lines: list[bytes]) -> Direction:
    """Returns which way the counters go on the lines that show a loss. A sampler's steps count down in any log."""
    with_loss = islice((line for line in map(bytes.lower, lines) if b"loss" in line), _SAMPLE_LINES)
    counted = filter(None, (_COUNTER.findall(line[:_LONGEST_LINE]) for line in with_loss))
    return Direction.of([[float(count) for count in counts] for counts in counted])


def _lines_reversed(text: bytes) -> bytes:
    return b"\n".join(reversed(text.removesuffix(b"\n").split(b"\n"))) + b"\n"


def _entries_reversed(text: bytes) -> bytes:
    """Reverses the stamped lines. Those without a timestamp, as in a traceback, stay below the one that they follow."""
    lines: list[bytes] = []
    below: list[bytes] = []
    for line in reversed(text.removesuffix(b"\n").split(b"\n")):
        below.append(line)
        if _TIMESTAMP.match(line):
            lines += reversed(below)
            below.clear()
    return b"\n".join([*lines, *reversed(below)]) + b"\n"
