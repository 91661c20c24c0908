"""Finds which patterns are worth trying on a record, by the literals that they require."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from logdoctor.ingest.records import CURLED, without_escapes

# A no-break space is C2 A0 in UTF-8.
_FOLD = bytes.maketrans(
    b"ABCDEFGHIJKLMNOPQRSTUVWXYZ123456789\t\x0b\x0c\xc2\xa0", b"abcdefghijklmnopqrstuvwxyz000000000     "
)
_SPACES = re.compile(rb"  +")
_LETTERS = np.array([bytes([byte]).isalpha() for byte in range(256)])
_LETTERS_AND_DIGITS = np.array([bytes([byte]).isalnum() for byte in range(256)])
SHORTEST_CUE = 4
_LONG_TEXT = 1 << 15
"""From this length on, numpy is faster than a regex."""


def fold(raw: bytes) -> bytes:
    """Lower case, 0 for every digit, straight quotes, and one space for any white space, the no-break kind too."""
    folded = without_escapes(raw, _FOLD)
    # In UTF-8 all four hold this byte, and looking for one byte is fast.
    for curled, straight in CURLED.items() if b"\x80" in folded else ():
        folded = folded.replace(curled.encode(), straight.encode())
    if len(folded) < _LONG_TEXT:
        return _SPACES.sub(b" ", folded)
    data = np.frombuffer(folded, np.uint8)
    space = data == ord(" ")
    repeated = space[1:] & space[:-1]
    return data[np.append(True, ~repeated)].tobytes() if repeated.any() else folded


def word_bytes(cue: bytes) -> NDArray[np.bool_]:
    """True for the bytes that, on both sides of the cue, make it part of a word: `glossy`, or a hex number."""
    return _LETTERS_AND_DIGITS if cue[:1].isalpha() else _LETTERS


class Cues:
    """The cues of all patterns. A set of patterns is an integer with one bit for each."""

    def __init__(self, cues_by_pattern: Sequence[Sequence[str]]) -> None:
        self.always = 0
        self.patterns: dict[bytes, int] = {}
        for index, cues in enumerate(cues_by_pattern):
            folded = [fold(cue.encode()) for cue in cues]
            if not folded or min(map(len, folded)) < SHORTEST_CUE:
                self.always |= 1 << index
                continue
            for cue in folded:
                self.patterns[cue] = self.patterns.get(cue, 0) | 1 << index

    def in_record(self, raw: bytes) -> int:
        """Returns the patterns that are worth trying on this record."""
        text, found = b"\n\n" + fold(raw) + b"\n\n", self.always
        for cue, patterns in self.patterns.items():
            at, inside = text.find(cue, 1, -1), word_bytes(cue)
            while at >= 0 and inside[text[at - 1]] and inside[text[at + len(cue)]]:
                at = text.find(cue, at + 1, -1)
            if at >= 0:
                found |= patterns
        return found
