"""Feeds a log's bytes through all parsers, block by block."""

import re
from collections.abc import Iterator
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from logdoctor.errors import InputError
from logdoctor.ingest import limits
from logdoctor.ingest.records import clean
from logdoctor.ingest.text import LogText
from logdoctor.model.arrays import Ints, Mask
from logdoctor.model.position import OFFSET_BITS, line_of, position_at
from logdoctor.parsing.collector import Collector
from logdoctor.parsing.decimals import MASK_DIGITS, Matrix, read_numbers
from logdoctor.parsing.recognise import Recogniser, to_number
from logdoctor.parsing.rows import Rows
from logdoctor.parsing.shapes import Plan, make_plan

BLOCK_BYTES = 2 << 20

_SHAPE = MASK_DIGITS.replace(b"\r", b"\n")
_CACHE_BYTES = 1 << 17
_LONGEST_SHAPE = 4096
_MOST_SHAPES = 30_000
_BULK_ROWS = 24
_INDEX_STRIDE = 128
_LOOK_BACK_BYTES = 4096
_NEW, _HOPELESS = -2, -1
_LAST_NUMBER = re.compile(rb"(?<![\w.])[-+]?\d[\d.]*+(?:[eE][-+]?\d*)?$")


def _masked(data: Matrix, has_redraws: bool) -> bytes:
    """What translating by `_SHAPE` gives, several times faster."""
    pieces = []
    for start in range(0, len(data), _CACHE_BYTES):
        piece = data[start : start + _CACHE_BYTES]
        excess = piece - np.uint8(ord("0"))
        excess *= (excess < 10).view(np.uint8)
        if has_redraws:
            excess += (piece == ord("\r")).view(np.uint8) * np.uint8(ord("\r") - ord("\n"))
        pieces.append(np.subtract(piece, excess, out=excess).data)
    return b"".join(pieces)


class _Shape:
    __slots__ = ("candidates", "plans", "telling_digits")

    def __init__(self, candidates: int) -> None:
        self.candidates = candidates
        self.plans: dict[bytes, Plan | None] = {}
        self.telling_digits: list[int] | None = None


class Scanner:
    """Call `feed` with any pieces of the text, and `tables` at any time. `finish` reads an unended last line.

    With `plain`, every record is matched by itself. That defines the result, which the fast path must equal.
    """

    def __init__(self, recogniser: Recogniser, text: LogText | None = None, plain: bool = False) -> None:
        self._recogniser = recogniser
        self._text = text
        self._plain = plain
        self._collector = Collector(recogniser)
        self._pending = self._recent = b""
        self._position = position_at(1)
        self._offset = 0
        self._ids: dict[bytes, int] = {}
        self._shapes: list[_Shape] = []
        self._notes: dict[str, None] = {}

    @property
    def lines(self) -> int:
        return line_of(self._position - 1)

    @property
    def notes(self) -> list[str]:
        crowded = [
            f"{key} has over {limits.SERIES_PER_PATTERN:,} distinct names; the later ones were left out."
            for key in sorted(self._collector.too_many_names)
        ]
        return [*self._notes, *crowded]

    def tables(self) -> dict[str, Rows]:
        return self._collector.tables()

    def feed(self, data: bytes) -> None:
        for start in range(0, len(data), BLOCK_BYTES):
            pending = self._pending + data[start : start + BLOCK_BYTES]
            cut = max(pending.rfind(b"\n"), pending.rfind(b"\r")) + 1
            if cut:
                self._scan(pending[:cut])
            while len(pending) - cut > limits.RECORD_BYTES:
                self._note_long(pending[cut : cut + limits.RECORD_BYTES])
                self._scan_unended(pending[cut : cut + limits.RECORD_BYTES])
                cut += limits.RECORD_BYTES
            self._pending = pending[cut:]

    def finish(self) -> None:
        last, self._pending = self._pending, b""
        number = _LAST_NUMBER.search(last, max(len(last) - 400, 0))
        # `loss 0.` may be what a kill left of `loss 0.41`. It is whole if a recent line had the same shape.
        if number and last.translate(_SHAPE) not in self._recent.translate(_SHAPE).split(b"\n"):
            self._notes["The last line has no line break and may be cut, so its last number was not read."] = None
            last = last[: number.start()]
        if last:
            self._scan_unended(last)

    def _scan_unended(self, raw: bytes) -> None:
        self._match(raw, self._position, self._recogniser.cues.in_record(raw))
        self._collector.end_block()
        self._advance(self._position + len(raw), len(raw))

    def _advance(self, position: int, size: int) -> None:
        if position - position_at(line_of(position)) > limits.LINE_BYTES - 2 * (BLOCK_BYTES + limits.RECORD_BYTES):
            raise InputError(f"line {line_of(position)} is longer than {limits.LINE_BYTES >> 30} GiB")
        self._position = position
        self._offset += size

    def _note_long(self, raw: bytes) -> None:
        if raw.strip(b"\0 "):
            size = limits.RECORD_BYTES >> 20
            self._notes[f"Text of over {size} MiB with no line break was read in pieces; a reading may be cut."] = None

    def _scan(self, block: bytes) -> None:
        data = np.frombuffer(block, np.uint8)
        masked = _masked(data, has_redraws=b"\r" in block)
        ends = np.flatnonzero(np.frombuffer(masked, np.uint8) == ord("\n"))
        starts = np.concatenate([[0], ends + 1])
        position = self._positions(starts, data[ends] == ord("\n"))
        if self._text:
            marks = slice(None, -1, _INDEX_STRIDE)
            self._text.index(position[marks].tolist(), (starts[marks] + self._offset).tolist())
        for long in np.flatnonzero(ends - starts[:-1] > limits.RECORD_BYTES).tolist():
            self._note_long(block[starts[long] : ends[long]])
        if self._plain:
            for start, end, at in zip(starts.tolist(), ends.tolist(), position.tolist(), strict=False):
                self._match_pieces(block[start:end], at)
        else:
            for shape, records in self._by_shape(masked.split(b"\n")[:-1]):
                width = int(ends[records[0]] - starts[records[0]])
                self._scan_shape(shape, block, starts[records], width, position[records])
        self._collector.end_block()
        self._recent = (self._recent + block[-_LOOK_BACK_BYTES:])[-_LOOK_BACK_BYTES:]
        self._advance(int(position[-1]), len(block))

    def _positions(self, starts: Ints, ends_line: Mask) -> Ints:
        """The position of each record, and of the one that will follow the block."""
        line = line_of(self._position)
        begins_line = np.concatenate([[False], ends_line])
        if ends_line.all():
            position = np.arange(line, line + len(starts)) << OFFSET_BITS
            position[0] = self._position
            return position
        line_start = np.maximum.accumulate(np.where(begins_line, starts, position_at(line) - self._position))
        return np.asarray(((line + np.cumsum(begins_line)) << OFFSET_BITS) + starts - line_start)

    def _by_shape(self, records: list[bytes]) -> Iterator[tuple[_Shape, Ints]]:
        if max(len(self._ids), len(self._shapes)) > _MOST_SHAPES:
            self._ids, self._shapes = {}, []
        ids = np.fromiter(map(self._ids.get, records, repeat(_NEW)), np.int32, len(records))
        unknown = np.flatnonzero(ids == _NEW)
        if len(unknown):
            ids[unknown] = self._learn(
                records if len(unknown) == len(records) else [records[i] for i in unknown.tolist()]
            )
        hopeful = np.flatnonzero(ids >= 0)
        keys = ids[hopeful].astype(np.uint16 if len(self._shapes) < 1 << 16 else np.int32)
        order = hopeful[np.argsort(keys, kind="stable")]
        for group in np.split(order, np.flatnonzero(np.diff(ids[order])) + 1) if len(order) else ():
            yield self._shapes[ids[group[0]]], group

    def _learn(self, fresh: list[bytes]) -> NDArray[np.int32]:
        """Gives each new shape an id, unless it has no cue."""
        sample = fresh[:: len(fresh) // 256 + 1]
        # Free text never repeats, so remembering it would only flush the cache.
        is_free_text = len(fresh) > 4096 and len(set(sample)) > 0.9 * len(sample)
        distinct = fresh if is_free_text else list(dict.fromkeys(fresh))
        ids = np.full(len(distinct), _HOPELESS, np.int32)
        learnt: dict[bytes, int] = {}
        for index, candidates in self._recogniser.cues.in_records(distinct).items():
            ids[index] = learnt.setdefault(distinct[index], len(self._shapes))
            if ids[index] == len(self._shapes):
                self._shapes.append(_Shape(candidates))
        if not is_free_text:
            learnt = dict(zip(distinct, ids.tolist(), strict=True))
            ids = np.fromiter(map(learnt.__getitem__, fresh), np.int32, len(fresh))
        self._ids.update((shape, number) for shape, number in learnt.items() if len(shape) <= _LONGEST_SHAPE)
        return ids

    def _scan_shape(self, shape: _Shape, block: bytes, starts: Ints, width: int, position: Ints) -> None:
        first = block[starts[0] : starts[0] + width]
        is_one_off = len(starts) == 1 and not shape.plans
        if is_one_off or width > _LONGEST_SHAPE or shape.candidates & self._recogniser.reads_digits or b"\0" in first:
            for start, at in zip(starts.tolist(), position.tolist(), strict=True):
                self._match_pieces(block[start : start + width], at, shape.candidates)
            return
        if shape.telling_digits is None:
            plan = self._plan(first, shape)
            shape.telling_digits = plan.telling_digits if plan else []
            shape.plans[bytes(first[at] for at in shape.telling_digits)] = plan
        if not shape.telling_digits and (plan := shape.plans[b""]) and not plan.layouts:
            return
        matrix = np.ndarray((len(block) - width, width), np.uint8, block, strides=(1, 1))[starts]
        if not shape.telling_digits:
            self._apply(shape, b"", matrix, position)
            return
        keys = np.ascontiguousarray(matrix[:, shape.telling_digits]).view(f"S{len(shape.telling_digits)}").ravel()
        order = np.argsort(keys, kind="stable")
        for group in np.split(order, np.flatnonzero(keys[order][1:] != keys[order][:-1]) + 1):
            self._apply(shape, bytes(keys[group[0]]), matrix[group], position[group])
        if len(shape.plans) > 256:
            shape.plans.clear()

    def _plan(self, raw: bytes, shape: _Shape) -> Plan | None:
        record = clean(raw)
        return make_plan(raw, record, self._recogniser.recognise(record, shape.candidates))

    def _apply(self, shape: _Shape, key: bytes, matrix: Matrix, position: Ints) -> None:
        if key not in shape.plans and len(matrix) > 1:
            shape.plans[key] = self._plan(matrix[0].tobytes(), shape)
        plan = shape.plans.get(key)
        if plan is not None and len(matrix) >= _BULK_ROWS:
            for table, start, slices, constants in plan.layouts:
                fields = {name: read_numbers(matrix[:, begin:end]) for name, (begin, end) in slices.items()}
                for name, value in constants.items():
                    fields[name] = np.full(len(matrix), value, object if isinstance(value, str) else np.float64)
                self._collector.add_rows(table, position + start, fields)
            return
        for row, at in zip(matrix, position.tolist(), strict=True):
            if plan is None:
                self._match(row.tobytes(), at, shape.candidates)
                continue
            text = row.tobytes().decode("latin-1")
            for table, start, slices, constants in plan.layouts:
                numbers = {name: to_number(text[begin:end]) for name, (begin, end) in slices.items()}
                self._collector.add_row(table, at + start, numbers | constants)

    def _match_pieces(self, raw: bytes, position: int, candidates: int | None = None) -> None:
        if len(raw) > limits.RECORD_BYTES:
            candidates = None
        for start in range(0, len(raw), limits.RECORD_BYTES):
            piece = raw[start : start + limits.RECORD_BYTES]
            self._match(piece, position + start, candidates or self._recogniser.cues.in_record(piece))

    def _match(self, raw: bytes, position: int, candidates: int) -> None:
        if not candidates:
            return
        record = clean(raw)
        text = record.text
        for hit in self._recogniser.recognise(record, candidates):
            numbers = {name: to_number(text[start:end]) for name, (start, end) in hit.numbers.items()}
            texts = {name: text[start:end] for name, (start, end) in hit.texts.items()}
            self._collector.add_row(hit.table, position + hit.start, numbers | hit.constants | texts)
