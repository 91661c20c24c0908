"""Looks for all cues in many records at once. `Cues.in_record` defines the result."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from logdoctor.parsing.cues import SHORTEST_CUE, Cues, fold, word_bytes

_HASH_FACTOR = np.uint32(2654435761)  # Knuth's multiplicative hash
_HASH_BITS = 15
_CACHE_BYTES = 1 << 15


class CueSearch:
    """Cues whose first four bytes have the same hash share a bucket, and are tried only where that hash occurs."""

    def __init__(self, cues: Cues) -> None:
        self._cues = cues
        heads = np.frombuffer(b"".join(cue[:SHORTEST_CUE] for cue in cues.patterns), "<u4")
        by_hash: dict[int, list[bytes]] = {}
        for cue, hashed in zip(cues.patterns, _hashes(heads).tolist(), strict=True):
            by_hash.setdefault(hashed, []).append(cue)
        self._buckets = list(by_hash.values())
        self._bucket_of = np.zeros(1 << _HASH_BITS, np.uint16)
        self._bucket_of[list(by_hash)] = np.arange(1, len(by_hash) + 1)
        self._padding = b"\n" * max(map(len, cues.patterns), default=SHORTEST_CUE)

    def in_records(self, records: Sequence[bytes]) -> dict[int, int]:
        """Returns the patterns to try for each record's index. Records with none are left out."""
        text = fold(b"\n".join([b"", *records, self._padding]))
        data = np.frombuffer(text, np.uint8)
        breaks = np.flatnonzero(data == ord("\n"))
        found = dict.fromkeys(range(len(records)), self._cues.always) if self._cues.always else {}
        for cues, starts in self._possible_starts(text):
            for cue in cues:
                if len(at := _occurrences(cue, data, starts)):
                    for record in (np.searchsorted(breaks, at, "right") - 1).tolist():
                        found[record] = found.get(record, 0) | self._cues.patterns[cue]
        return found

    def _possible_starts(self, text: bytes) -> Iterator[tuple[list[bytes], NDArray[np.intp]]]:
        """Yields each bucket with the offsets at which the next four bytes have its hash."""
        grams = np.ndarray((len(text) - SHORTEST_CUE + 1,), "<u4", text, 0, (1,))
        places, buckets = [], []
        for start in range(0, len(grams), _CACHE_BYTES):
            bucket = self._bucket_of.take(_hashes(grams[start : start + _CACHE_BYTES]), mode="wrap")
            hits = np.flatnonzero(bucket != 0)
            places.append(hits + start)
            buckets.append(bucket[hits])
        bucket = np.concatenate(buckets)
        ordered = np.concatenate(places)[np.argsort(bucket, kind="stable")]
        ends = np.cumsum(np.bincount(bucket)).tolist()
        for cues, (start, stop) in zip(self._buckets, pairwise(ends), strict=False):
            if start < stop:
                yield cues, ordered[start:stop]


def _occurrences(cue: bytes, data: NDArray[np.uint8], at: NDArray[np.intp]) -> NDArray[np.intp]:
    """Returns those of the offsets at which the cue stands, and not inside a word."""
    # From the end, since what shares a cue's hash mostly shares its start.
    for offset in reversed(range(len(cue))):
        matches: NDArray[np.bool_] = data[offset:].take(at, mode="clip") == cue[offset]
        at = at[matches]
        if not len(at):
            return at
    inside = word_bytes(cue)
    in_a_word = inside[data[at - 1]] & inside[data.take(at + len(cue), mode="clip")]
    return np.asarray(at[~in_a_word], np.intp)


def _hashes(grams: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Returns a short hash of each group of four bytes."""
    hashes = grams.copy()
    hashes *= _HASH_FACTOR
    hashes >>= np.uint32(32 - _HASH_BITS)
    return hashes
