"""Finds which patterns are worth trying on a record, by the literals that they require."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from logdoctor.ingest.records import without_escapes

_FOLD = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ123456789\t\x0b\x0c\xa0", b"abcdefghijklmnopqrstuvwxyz000000000    "
).replace(b"\xc2", b" ")
_SPACES = re.compile(rb"  +")
_LETTERS = np.array([bytes([byte]).isalpha() for byte in range(256)])
_LETTERS_AND_DIGITS = np.array([bytes([byte]).isalnum() for byte in range(256)])
_GRAM = 4
_HASH_FACTOR = np.uint32(2654435761)
_HASH_BITS = 18
_SLICE = 1 << 16


def fold(raw: bytes) -> bytes:
    """Lower case, 0 for every digit, and one space for any white space, the no-break kind too."""
    folded = without_escapes(raw).translate(_FOLD)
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
        self._by_gram: dict[int, list[bytes]] = {}
        for cue in self._patterns:
            self._by_gram.setdefault(int.from_bytes(cue[:_GRAM], "little"), []).append(cue)
        self._grams = np.array(sorted(self._by_gram), np.uint32)
        self._possible = np.zeros(1 << _HASH_BITS, bool)
        self._possible[(self._grams * _HASH_FACTOR) >> np.uint32(32 - _HASH_BITS)] = True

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
        longest = max(map(len, self._patterns), default=0)
        text = b"\n" + fold(b"\n".join(records)) + b"\n" * (longest + _GRAM)
        data = np.frombuffer(text, np.uint8)
        grams = np.ndarray((len(text) - _GRAM,), "<u4", text, 0, (1,))
        hits = np.concatenate([self._hashed(grams[at : at + _SLICE]) + at for at in range(0, len(grams), _SLICE)])
        hits = hits[np.argsort(grams[hits], kind="stable")]
        seen = grams[hits]
        breaks = np.flatnonzero(data == ord("\n"))
        found: dict[int, int] = {}
        firsts, lasts = np.searchsorted(seen, self._grams), np.searchsorted(seen, self._grams, "right")
        for index in np.flatnonzero(lasts > firsts).tolist():
            for cue in self._by_gram[int(self._grams[index])]:
                at = hits[firsts[index] : lasts[index]]
                for offset in range(_GRAM, len(cue)):
                    if not len(at):
                        break
                    at = at[data[at + offset] == cue[offset]]
                if len(at):
                    inside = _word_bytes(cue)
                    at = at[~(inside[data[at - 1]] & inside[data[at + len(cue)]])]
                    for record in (np.searchsorted(breaks, at, "right") - 1).tolist():
                        found[record] = found.get(record, self.always) | self._patterns[cue]
        return {index: found.get(index, self.always) for index in range(len(records))} if self.always else found

    def _hashed(self, grams: NDArray[np.uint32]) -> NDArray[np.intp]:
        hashes = grams * _HASH_FACTOR
        hashes >>= np.uint32(32 - _HASH_BITS)
        return np.flatnonzero(self._possible.take(hashes, mode="wrap"))
