"""Finds which patterns are worth trying on a record, by the literals that they require."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from logdoctor.ingest.records import CURLED, without_escapes

_FOLD = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ123456789\t\x0b\x0c\xa0" + "".join(CURLED).encode("cp1252"),
    b"abcdefghijklmnopqrstuvwxyz000000000    " + "".join(CURLED.values()).encode(),
).replace(b"\xc2", b" ")
_SPACES = re.compile(rb"  +")
_LETTERS = np.array([bytes([byte]).isalpha() for byte in range(256)])
_LETTERS_AND_DIGITS = np.array([bytes([byte]).isalnum() for byte in range(256)])
_GRAM = 4
_HASH_FACTOR = np.uint32(2654435761)
_HASH_BITS = 15
_SLICE = 1 << 15


def fold(raw: bytes) -> bytes:
    """Lower case, 0 for every digit, straight quotes, and one space for any white space, the no-break kind too."""
    folded = without_escapes(raw, _FOLD)
    # In UTF-8 all four hold this byte, and looking for one byte is fast.
    for curled, straight in CURLED.items() if b"\x80" in folded else ():
        folded = folded.replace(curled.encode(), straight.encode())
    if len(folded) < _SLICE:
        return _SPACES.sub(b" ", folded)
    data = np.frombuffer(folded, np.uint8)
    space = data == ord(" ")
    repeated = space[1:] & space[:-1]
    return data[np.append(True, ~repeated)].tobytes() if repeated.any() else folded


def _word_bytes(cue: bytes) -> NDArray[np.bool_]:
    """A cue with these on both sides is part of something else, as in `glossy` or a hex number."""
    return _LETTERS_AND_DIGITS if cue[:1].isalpha() else _LETTERS


class Cues:
    """The cues of all patterns. A set of patterns is an integer with one bit for each."""

    def __init__(self, cues_by_pattern: Sequence[Sequence[str]]) -> None:
        self.always = 0
        self._patterns: dict[bytes, int] = {}
        for index, cues in enumerate(cues_by_pattern):
            folded = [fold(cue.encode()) for cue in cues]
            if not folded or min(map(len, folded)) < _GRAM:
                self.always |= 1 << index
                continue
            for cue in folded:
                self._patterns[cue] = self._patterns.get(cue, 0) | 1 << index
        by_hash: dict[int, list[bytes]] = {}
        for cue in self._patterns:
            by_hash.setdefault(int(_hashes(np.frombuffer(cue[:_GRAM], "<u4"))[0]), []).append(cue)
        self._buckets = list(by_hash.values())
        self._bucket_of = np.zeros(1 << _HASH_BITS, np.uint16)
        self._bucket_of[list(by_hash)] = np.arange(1, len(by_hash) + 1)
        self._padding = b"\n" * max(map(len, self._patterns), default=_GRAM)

    def in_record(self, raw: bytes) -> int:
        """The definition, one record at a time."""
        text, found = b"\n\n" + fold(raw) + b"\n\n", self.always
        for cue, patterns in self._patterns.items():
            at, inside = text.find(cue, 1, -1), _word_bytes(cue)
            while at >= 0 and inside[text[at - 1]] and inside[text[at + len(cue)]]:
                at = text.find(cue, at + 1, -1)
            if at >= 0:
                found |= patterns
        return found

    def in_records(self, records: Sequence[bytes]) -> dict[int, int]:
        """The same for many at once, by index. Records without a cue are left out."""
        text = fold(b"\n".join([b"", *records, self._padding]))
        data = np.frombuffer(text, np.uint8)
        breaks = np.flatnonzero(data == ord("\n"))
        found: dict[int, int] = {}
        for cues, starts in self._possible_starts(text):
            for cue in cues:
                at = starts
                # From the end, since what shares a cue's hash mostly shares its start.
                for offset in reversed(range(len(cue))):
                    at = at[data[offset:].take(at, mode="clip") == cue[offset]]
                    if not len(at):
                        break
                else:
                    inside = _word_bytes(cue)
                    at = at[~(inside[data[at - 1]] & inside[data.take(at + len(cue), mode="clip")])]
                    for record in (np.searchsorted(breaks, at, "right") - 1).tolist():
                        found[record] = found.get(record, self.always) | self._patterns[cue]
        return {index: found.get(index, self.always) for index in range(len(records))} if self.always else found

    def _possible_starts(self, text: bytes) -> Iterator[tuple[list[bytes], NDArray[np.intp]]]:
        """Hashes the four bytes at every offset, a cache-sized slice at a time."""
        grams = np.ndarray((len(text) - _GRAM + 1,), "<u4", text, 0, (1,))
        places, buckets = [], []
        for start in range(0, len(grams), _SLICE):
            bucket = self._bucket_of.take(_hashes(grams[start : start + _SLICE]), mode="wrap")
            hits = np.flatnonzero(bucket != 0)
            places.append(hits + start)
            buckets.append(bucket[hits])
        bucket = np.concatenate(buckets)
        ordered = np.concatenate(places)[np.argsort(bucket, kind="stable")]
        ends = np.cumsum(np.bincount(bucket)).tolist()
        for cues, (start, stop) in zip(self._buckets, pairwise(ends), strict=False):
            if start < stop:
                yield cues, ordered[start:stop]


def _hashes(grams: NDArray[np.uint32]) -> NDArray[np.uint32]:
    hashes = grams.copy()
    hashes *= _HASH_FACTOR
    hashes >>= np.uint32(32 - _HASH_BITS)
    return hashes
