"""Converts many decimal numbers of one shape at once, to exactly what `float` gives for each."""

import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from logdoctor.model.arrays import Floats, Ints, Mask
from logdoctor.parsing.recognise import to_number

_MASK_DIGITS = bytes.maketrans(b"123456789", b"000000000")
Matrix = NDArray[np.uint8]

_DECIMAL = re.compile(rb"([-+]?)(0*)(?:\.(0*))?(?:[eE]([-+]?)(0{1,3}))?")
# Integers below 2**53 and powers of ten up to 1e22 are exact, so one division or product rounds correctly.
_EXACT_INTEGER, _EXACT_DIGITS = 1 << 53, 15
_POWERS = np.array([float(10**power) for power in range(23)])
_INT64_DIGITS = 18
_INT32_DIGITS = 7
_SPLITTER = 2.0**27 + 1
_WORTH_REFINING = 200


class _Digits(NamedTuple):
    negative: bool
    mantissa: list[int]
    decimals: int
    exponent: list[int]
    exponent_sign: int


@lru_cache(maxsize=4096)
def _digits_of(shape: bytes) -> _Digits | None:
    """Returns where the digits stand in a number of this shape, or None if it is no plain decimal."""
    found = _DECIMAL.fullmatch(shape)
    mantissa = [*range(*found.span(2)), *range(*found.span(3))] if found else []
    if not found or not 0 < len(mantissa) < len(_POWERS):
        return None
    sign = -1 if found[4] == b"-" else 1
    return _Digits(found[1] == b"-", mantissa, len(found[3] or b""), list(range(*found.span(5))), sign)


def _integers(columns: Matrix, places: list[int]) -> Ints:
    """Returns the integers that the digits at these places spell."""
    if len(places) > _INT32_DIGITS:
        high, low = places[:-_INT32_DIGITS], places[-_INT32_DIGITS:]
        return _integers(columns, high) * np.int64(10**_INT32_DIGITS) + _integers(columns, low)
    total = columns[places[0]].astype(np.int32)
    for place in places[1:]:
        total *= 10
        total += columns[place]
    total -= ord("0") * int("1" * len(places))
    return np.asarray(total, np.int64)


def read_numbers(field: Matrix) -> Floats:
    """Returns the number that each row of bytes spells."""
    digits = _digits_of(field[0].tobytes().translate(_MASK_DIGITS))
    if digits is None or (len(digits.mantissa) > _EXACT_DIGITS and len(field) < _WORTH_REFINING):
        return _one_by_one(field)
    columns = np.ascontiguousarray(field.T)
    mantissa = _integers(columns, digits.mantissa[-_INT64_DIGITS:])
    doubtful = (columns[digits.mantissa[:-_INT64_DIGITS]] != ord("0")).any(axis=0)
    power: Ints | int = -digits.decimals
    if digits.exponent:
        power = digits.exponent_sign * _integers(columns, digits.exponent) - digits.decimals
        doubtful |= (np.abs(power) >= len(_POWERS)) | ((power > 0) & (mantissa > _EXACT_INTEGER))
    scale = _POWERS.take(np.abs(power), mode="clip")
    if len(digits.mantissa) > _EXACT_DIGITS:
        values, near_a_tie = _divide_exactly(mantissa, scale)
        doubtful |= near_a_tie
    else:
        values = mantissa / scale
    if digits.exponent:
        values = np.where(np.greater(power, 0), mantissa * scale, values)
    if digits.negative:
        np.negative(values, out=values)
    if doubtful.any():
        values[doubtful] = _one_by_one(field[doubtful])
    return values


def _halves(values: Floats) -> tuple[Floats, Floats]:
    """Splits each value into two of 26 bits, whose products are exact."""
    spread = values * _SPLITTER
    high = spread - (spread - values)
    return high, values - high


def _divide_exactly(mantissa: Ints, scale: Floats) -> tuple[Floats, Mask]:
    """Corrects the quotient by its exact remainder (Dekker's product), and says where rounding is too close to call."""
    rounded = mantissa.astype(np.float64)
    quotient = rounded / scale
    product = quotient * scale
    (q_high, q_low), (s_high, s_low) = _halves(quotient), _halves(scale)
    product_error = ((q_high * s_high - product) + q_high * s_low + q_low * s_high) + q_low * s_low
    correction = ((rounded - product) + (mantissa - rounded.astype(np.int64)) - product_error) / scale
    values = quotient + correction * (1 + 1e-9)
    return values, values != quotient + correction * (1 - 1e-9)


def _one_by_one(field: Matrix) -> Floats:
    """Converts each number by itself, which is slow and always right."""
    texts = np.ascontiguousarray(field).view(f"S{field.shape[1]}").ravel().tolist()
    try:
        return np.fromiter(map(float, texts), np.float64, len(texts))
    except ValueError:
        return np.array([to_number(text.decode()) for text in texts], np.float64)
