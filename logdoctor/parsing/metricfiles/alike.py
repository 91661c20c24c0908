"""Reads a stretch of JSON lines that differ only in their numbers as columns, without decoding each line."""

import math
import re
from collections.abc import Callable, Collection
from itertools import count
from typing import Any, NamedTuple

import numpy as np

from logdoctor.model.arrays import Floats

_JSON_NUMBER = rb"-?+(?:0|[1-9]\d*+)(?:\.\d++)?+(?:[eE][-+]?+\d++)?+"
# Strings are matched too, so that the digits in them are passed over.
_STRING_OR_NUMBER = re.compile(rb'"(?:[^"\\]|\\.)*+"|(?P<number>%b)' % _JSON_NUMBER)
_MOST_NUMBERS = 1 << 17
"""So many are converted at once, which bounds the memory."""


class Stretch(NamedTuple):
    lines: int
    end: int
    """The offset after its last line."""
    columns: dict[str, Floats]


def lines_like(
    model: bytes, data: bytes, start: int, parse: Callable[[str], dict[str, Any] | None], fixed: Collection[str]
) -> Stretch | None:
    """Returns the lines from `start` on that equal `model` but for numbers. Those under `fixed` keys must be equal too.

    `parse` gives the values of one line by their keys.
    """
    following = data[start : data.find(b"\n", start) + 1]
    if _numbered(following) != _numbered(model):  # cheaper to find out than compiling a pattern
        return None
    entry = parse(_numbered(model).decode(errors="replace")) or {}
    places = {key: int(value) for key, value in entry.items() if type(value) is float and math.isfinite(value)}
    pattern = _pattern(model, {places[key] for key in fixed if key in places})
    texts: list[bytes] = []
    while places and len(texts) < _MOST_NUMBERS and (found := pattern.match(data, start)):
        texts += found.groups()
        start = found.end()
    if not texts:
        return None
    table = np.fromiter(map(float, texts), np.float64, len(texts)).reshape(-1, pattern.groups)
    return Stretch(len(table), start, {key: table[:, place] for key, place in places.items()})


def _numbered(line: bytes) -> bytes:
    """Returns the line with 0 for its first number, 1 for its second, and so on."""
    places = count()
    return _STRING_OR_NUMBER.sub(lambda token: b"%d" % next(places) if token["number"] else token[0], line)


def _pattern(line: bytes, fixed_places: set[int]) -> re.Pattern[bytes]:
    """Returns a pattern for the line with a group for each number. Any number fits, except in the fixed places."""
    numbers = (token for token in _STRING_OR_NUMBER.finditer(line) if token["number"])
    source, done = b"", 0
    for place, token in enumerate(numbers):
        allowed = re.escape(token[0]) if place in fixed_places else _JSON_NUMBER
        source += b"%b(%b)" % (re.escape(line[done : token.start()]), allowed)
        done = token.end()
    return re.compile(source + re.escape(line[done:]))
