"""The fast path: records that differ only in their digits are matched once, and their numbers sliced out in bulk."""

import re
from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from logdoctor.ingest.records import ESCAPE, Record, Span
from logdoctor.parsing.recognise import Hit, to_number
from logdoctor.parsing.rows import Floats

MASK_DIGITS = bytes.maketrans(b"123456789", b"000000000")
Matrix = NDArray[np.uint8]

_DIGIT = re.compile(rb"[0-9]")
_TEXT_DIGIT = re.compile(r"[0-9]")
_DECIMAL = re.compile(rb"([-+]?)(0*)(?:\.(0*))?(?:[eE]([-+]?)(0{1,3}))?")
# Integers below 2**53 and powers of ten up to 1e22 are exact, so one division or product rounds correctly.
_EXACT_INTEGER = 1 << 53
_POWERS = np.array([float(10**power) for power in range(23)])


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


class _Digits(NamedTuple):
    negative: bool
    mantissa: list[int]
    decimals: int
    exponent: list[int]
    exponent_sign: int


@lru_cache(maxsize=4096)
def _digits_of(shape: bytes) -> _Digits | None:
    found = _DECIMAL.fullmatch(shape)
    if not found:
        return None
    mantissa = [*range(*found.span(2)), *range(*found.span(3))]
    if not 0 < len(mantissa) <= 18:
        return None
    sign = -1 if found[4] == b"-" else 1
    return _Digits(found[1] == b"-", mantissa, len(found[3] or b""), list(range(*found.span(5))), sign)


def _integers(field: Matrix, places: list[int]) -> NDArray[np.int64]:
    total = field[:, places[0]].astype(np.int64)
    for place in places[1:]:
        total *= 10
        total += field[:, place]
    total -= ord("0") * int("1" * len(places))
    return total


def read_numbers(field: Matrix) -> Floats:
    """Exactly what `float` gives for each row of a matrix of bytes, all of one shape."""
    digits = _digits_of(field[0].tobytes().translate(MASK_DIGITS))
    if digits is None:
        return _one_by_one(field)
    mantissa = _integers(field, digits.mantissa)
    inexact = mantissa > _EXACT_INTEGER
    if digits.exponent:
        power = digits.exponent_sign * _integers(field, digits.exponent) - digits.decimals
        inexact |= np.abs(power) >= len(_POWERS)
        scale = _POWERS.take(np.abs(power), mode="clip")
        values = np.where(power < 0, mantissa / scale, mantissa * scale)
    else:
        values = mantissa / _POWERS[digits.decimals]
    if digits.negative:
        np.negative(values, out=values)
    if inexact.any():
        values[inexact] = _one_by_one(field[inexact])
    return values


def _one_by_one(field: Matrix) -> Floats:
    texts = np.ascontiguousarray(field).view(f"S{field.shape[1]}").ravel().tolist()
    try:
        return np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError:
        return np.array([to_number(text.decode()) for text in texts], np.float64)
