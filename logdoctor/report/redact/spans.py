"""The stretches of a text that are to be masked."""

from collections.abc import Iterable
from typing import NamedTuple

MASK = "…"
"""Stands for a credential. It is the same mark as for a cut, so that a quote is still a piece of its line."""


class Span(NamedTuple):
    start: int
    end: int
    mask: str = MASK


def masked(text: str, spans: Iterable[Span], replaced: set[str]) -> str:
    """Returns the text with the spans masked, and adds what they held to `replaced`. Overlaps share one mask."""
    pieces, done = [], 0
    for start, end, mask in sorted(spans, key=lambda span: (span.start, -span.end)):
        if text[start:end] == mask:
            continue
        if start >= done:
            replaced.add(text[start:end])
            pieces += [text[done:start], mask]
        done = max(done, end)
    return "".join(pieces) + text[done:]
