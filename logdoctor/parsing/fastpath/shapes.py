"""Groups the records of a block by shape, and reads each group by one plan."""

from dataclasses import dataclass, field
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from logdoctor.ingest.records import clean
from logdoctor.model.arrays import Ints
from logdoctor.parsing.collector import Collector
from logdoctor.parsing.fastpath.decimals import Matrix, read_numbers
from logdoctor.parsing.fastpath.plans import Plan, make_plan
from logdoctor.parsing.recognise import Recogniser, to_number
from logdoctor.parsing.rows import equal_groups

_CACHE_BYTES = 1 << 17
# These bound the memory of what is remembered between blocks.
_LONGEST_SHAPE, _MOST_SHAPES, _MOST_PLANS = 1 << 16, 30_000, 256
_MOST_SHAPE_BYTES = 32 << 20
_BULK_ROWS = 24
"""With fewer records, calling numpy costs more than it saves."""
_NEW, _NO_CUE = -2, -1


def to_shapes(block: bytes) -> bytes:
    """Returns the block with 0 for every digit and a newline for every return, faster than `bytes.translate`."""
    data, has_returns = np.frombuffer(block, np.uint8), b"\r" in block
    pieces = []
    for start in range(0, len(data), _CACHE_BYTES):
        piece = data[start : start + _CACHE_BYTES]
        excess = piece - np.uint8(ord("0"))
        excess *= (excess < 10).view(np.uint8)
        if has_returns:
            excess += (piece == ord("\r")).view(np.uint8) * np.uint8(ord("\r") - ord("\n"))
        pieces.append(np.subtract(piece, excess, out=excess).data)
    return b"".join(pieces)


@dataclass(slots=True)
class _Shape:
    candidates: int
    """The patterns whose cues it has."""
    name_digits: list[int] | None = None
    """As in `Plan`. None until the shape has been matched."""
    plans: dict[bytes, Plan | None] = field(default_factory=dict)
    """A plan for each value of those digits, or None where none could be made."""


class ShapeReader:
    """Adds the matches of blocks to a collector, and remembers shapes from one block to the next."""

    def __init__(self, recogniser: Recogniser, collector: Collector) -> None:
        self._recogniser, self._collector = recogniser, collector
        self._ids: dict[bytes, int] = {}
        self._shapes: list[_Shape] = []
        self._shape_bytes = 0

    def read(self, block: bytes, shapes: list[bytes], starts: Ints, position: Ints) -> None:
        """Reads a block, given the shape, offset and position of each of its records."""
        if max(len(self._ids), len(self._shapes)) > _MOST_SHAPES or self._shape_bytes > _MOST_SHAPE_BYTES:
            self._ids, self._shapes, self._shape_bytes = {}, [], 0
        ids = np.fromiter(map(self._ids.get, shapes, repeat(_NEW)), np.int32, len(shapes))
        new = np.flatnonzero(ids == _NEW)
        if len(new):
            ids[new] = self._learn(shapes if len(new) == len(shapes) else [shapes[i] for i in new.tolist()])
        cued = np.flatnonzero(ids != _NO_CUE)
        # numpy sorts 16-bit keys by radix, which is much faster.
        keys = ids[cued].astype(np.uint16 if len(self._shapes) < 1 << 16 else np.int32)
        for group in equal_groups(keys):
            shape, records = self._shapes[keys[group[0]]], cued[group]
            self._read_shape(shape, block, starts[records], len(shapes[records[0]]), position[records])

    def _learn(self, new: list[bytes]) -> NDArray[np.int32]:
        """Returns an id for each new shape, or `_NO_CUE`."""
        sample = new[:: len(new) // 256 + 1]
        # Free text never repeats, so remembering it would only flush the cache.
        is_free_text = len(new) > 4096 and len(set(sample)) > 0.9 * len(sample)
        distinct = new if is_free_text else list(dict.fromkeys(new))
        ids = np.full(len(distinct), _NO_CUE, np.int32)
        learnt: dict[bytes, int] = {}
        for index, candidates in self._collector.candidates(distinct).items():
            ids[index] = learnt.setdefault(distinct[index], len(self._shapes))
            if ids[index] == len(self._shapes):
                self._shapes.append(_Shape(candidates))
        if not is_free_text:
            learnt = dict(zip(distinct, ids.tolist(), strict=True))
            ids = np.fromiter(map(learnt.__getitem__, new), np.int32, len(new))
        self._ids.update((shape, number) for shape, number in learnt.items() if len(shape) <= _LONGEST_SHAPE)
        self._shape_bytes += sum(map(len, learnt))
        return ids

    def _read_shape(self, shape: _Shape, block: bytes, starts: Ints, width: int, position: Ints) -> None:
        """Reads the records of one shape by its plans, or one by one where a plan would not pay or not hold."""
        first = block[starts[0] : starts[0] + width]
        is_one_off = len(starts) == 1 and not shape.plans
        if is_one_off or width > _LONGEST_SHAPE or shape.candidates & self._recogniser.reads_digits or b"\0" in first:
            for start, at in zip(starts.tolist(), position.tolist(), strict=True):
                self._collector.add_record(block[start : start + width], at, shape.candidates)
            return
        if shape.name_digits is None:
            plan = self._plan(first, shape)
            shape.name_digits = plan.name_digits if plan else []
            shape.plans[bytes(first[at] for at in shape.name_digits)] = plan
        if not shape.name_digits and (plan := shape.plans[b""]) and not plan.hits:
            return
        records = np.ndarray((len(block) - width, width), np.uint8, block, strides=(1, 1))[starts]
        if not shape.name_digits:
            self._apply_plan(shape, b"", records, position)
            return
        keys = np.ascontiguousarray(records[:, shape.name_digits]).view(f"S{len(shape.name_digits)}").ravel()
        for group in equal_groups(keys):
            self._apply_plan(shape, bytes(keys[group[0]]), records[group], position[group])
        if len(shape.plans) > _MOST_PLANS:
            shape.plans.clear()

    def _plan(self, raw: bytes, shape: _Shape) -> Plan | None:
        """Matches one record, and returns the plan for all that are like it."""
        record = clean(raw)
        return make_plan(raw, record, self._recogniser.recognise(record, shape.candidates))

    def _apply_plan(self, shape: _Shape, name_digits: bytes, records: Matrix, position: Ints) -> None:
        """Slices the fields out of records that agree in their shape and in the digits of their names."""
        if name_digits not in shape.plans and len(records) > 1:
            shape.plans[name_digits] = self._plan(records[0].tobytes(), shape)
        plan = shape.plans.get(name_digits)
        if plan is not None and len(records) >= _BULK_ROWS:
            for table, start, slices, constants in plan.hits:
                fields = {name: read_numbers(records[:, begin:end]) for name, (begin, end) in slices.items()}
                for name, value in constants.items():
                    fields[name] = np.full(len(records), value, object if isinstance(value, str) else np.float64)
                self._collector.add_rows(table, position + start, fields)
            return
        for record, at in zip(records, position.tolist(), strict=True):
            if plan is None:
                self._collector.add_record(record.tobytes(), at, shape.candidates)
                continue
            text = record.tobytes().decode("latin-1")  # one character for each byte, so that offsets hold
            for table, start, slices, constants in plan.hits:
                numbers = {name: to_number(text[begin:end]) for name, (begin, end) in slices.items()}
                self._collector.add_row(table, at + start, numbers | constants)
