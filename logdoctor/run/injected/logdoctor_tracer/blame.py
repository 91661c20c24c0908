"""Decides which operation is to blame for a non-finite value, from the ranges of its inputs."""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import torch

from .ranges import Range
from .sites import Site

# Of several non-finite inputs, a NaN surely spoils the result, and a -inf most often does no harm.
_SUSPICION = ("nan", "inf", "-inf")
_ORIGIN_NUMBERS = itertools.count()


class Call(NamedTuple):
    """One run of an operation. In the backward pass its name, site and ranges are those of the forward call."""

    step: int
    phase: str
    operation: str | None
    site: Site
    input_ranges: list[Range]
    was_given_minus_inf: bool = False


class Origin(NamedTuple):
    """The call that made a non-finite value. The phase is "remote" if another rank sent it."""

    call: Call
    value: str
    dtype: torch.dtype
    address: int
    number: int = 0  # counts up in the order that values were made


class Value:
    """What a piece of memory held after a call, and the values that it was computed from."""

    __slots__ = ("address", "call", "dtype", "is_mask", "origin", "range", "size", "sources")

    def __init__(self, tensor: torch.Tensor, call: Call, sources: list[Value]) -> None:
        is_exact_copy = call.phase == "forward" and call.operation == "clone" and len(sources) == 1
        self.range: Range = sources[0].range if is_exact_copy else Range(tensor)
        self.address = tensor.data_ptr()
        self.size = tensor.numel()
        self.dtype = tensor.dtype
        self.call = call
        self.sources = sources
        self.origin: Origin | None = None
        self.is_mask = False


def assign_origin(value: Value) -> None:
    """Sets the origin of a value whose range was fetched and whose sources have theirs. A finite value has none."""
    sources, value.sources = value.sources, []
    if value.range.is_finite:
        return
    spoilt = [source for source in sources if source.origin is not None and not source.is_mask]
    if spoilt:
        value.origin = likeliest_origin(spoilt)
        return
    value.origin = Origin(value.call, value.range.worst, value.dtype, value.address, next(_ORIGIN_NUMBERS))
    value.is_mask = value.range.worst == "-inf" and _is_deliberate(value, sources)


def likeliest_origin(values: list[Value]) -> Origin | None:
    """Returns the origin of the value that most likely did the harm: the earliest of the worst kind."""
    ranked = {
        (_SUSPICION.index(value.range.worst), value.origin.number): value.origin
        for value in values
        if value.origin is not None
    }
    return ranked[min(ranked)] if ranked else None


def _is_deliberate(value: Value, sources: list[Value]) -> bool:
    """Returns whether a -inf was written in the code, taken from a mask, or arrived in the shape of a mask."""
    if value.call.was_given_minus_inf or any(source.is_mask for source in sources):
        return True
    return value.call.operation is None and value.range.high in (0, -math.inf)
