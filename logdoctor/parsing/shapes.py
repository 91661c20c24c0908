"""The fast path: records that differ only in their digits are matched once, and their numbers sliced out in bulk."""

import re
from bisect import bisect_left
from typing import NamedTuple

from logdoctor.ingest.records import ESCAPE, Record, Span
from logdoctor.parsing.recognise import Hit, to_number

_DIGIT = re.compile(rb"[0-9]")
_TEXT_DIGIT = re.compile(r"[0-9]")


class Layout(NamedTuple):
    """Where one hit's fields stand in every record of a shape."""

    table: int
    start: int
    slices: dict[str, Span]
    constants: dict[str, float | str]


class Plan(NamedTuple):
    layouts: list[Layout]
    telling_digits: list[int]
    """Offsets of digits in names and text fields. The plan holds only for records that agree in them."""


def make_plan(raw: bytes, record: Record, hits: list[Hit]) -> Plan | None:
    """None if a number does not stand in one piece in the raw bytes."""
    if not hits:
        return Plan([], [])
    visible = ESCAPE.sub(lambda escape: b" " * len(escape.group()), raw)
    offsets = [digit.start() for digit in _DIGIT.finditer(visible)]
    places = [digit.start() for digit in _TEXT_DIGIT.finditer(record.text)]
    if len(offsets) != len(places):
        return None
    layouts, telling = [], []
    for hit in hits:
        layout = Layout(hit.table, hit.start, {}, dict(hit.constants))
        for name, (start, end) in hit.numbers.items():
            first, field = bisect_left(places, start), record.text[start:end]
            if first == len(places) or places[first] >= end:
                layout.constants[name] = to_number(field) or 0.0
                continue
            begin = offsets[first] - (places[first] - start)
            if begin < 0 or not field.isascii() or not raw.startswith(field.encode(), begin):
                return None
            layout.slices[name] = (begin, begin + end - start)
        layout.constants.update({name: record.text[start:end] for name, (start, end) in hit.texts.items()})
        for start, end in (*hit.texts.values(), *hit.names):
            telling += offsets[bisect_left(places, start) : bisect_left(places, end)]
        layouts.append(layout)
    return Plan(layouts, sorted(set(telling)))
