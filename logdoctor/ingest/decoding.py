"""Turns text in any encoding into UTF-8, which is all that the later stages see."""

import codecs
import math
import re

from charset_normalizer import from_bytes

from logdoctor.errors import InputError
from logdoctor.ingest.streams import HEAD_BYTES, Step

# Each further code page is one more way to misread UTF-8 that has a stray byte. gb18030 includes GBK.
_CODE_PAGES = ["cp1252", "gb18030"]
_WIDE = ["utf_16", "utf_16_le", "utf_16_be", "utf_32", "utf_32_le", "utf_32_be"]
_MOST_MESS = 0.2  # the library's own default

# What is cut is a multiple of four bytes, so that wide characters stay aligned.
_LONG_ASCII = re.compile(rb"([\0-\x7f]{32})(?:[\0-\x7f]{4})++")
_TERMINAL_CODES = re.compile(rb"[\a\b\x1b]")
_NOT_ASCII = bytes(range(0x80, 0x100))
_ASCII_LINES = re.compile(rb"[ -~]{12}\r?\n[ -~]{12}")


def encoding_of(head: bytes) -> str:
    """Returns the encoding of a text that starts with `head`: the detector's best, with Unicode before code pages."""
    candidates = ["utf_8", *_CODE_PAGES, *(_WIDE if b"\0" in head else ())]  # a wide space or line break has a NUL
    matches = from_bytes(_sample(head), cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False)
    # Bars and box drawing count as mess, so mess is not held against valid UTF-8 or a byte order mark.
    credible = [match for match in matches if match.encoding == "utf_8" or match.bom or match.chaos < _MOST_MESS]
    return min(credible, key=lambda match: match.encoding in _CODE_PAGES).encoding if credible else "utf_8"


def _sample(head: bytes) -> bytes:
    """Returns the head without what the detector would hold against the right encoding, or lose its way in.

    It expects prose in whole characters. A log is nearly all ASCII, has colour codes, and may stop in mid-character.
    """
    sample = _TERMINAL_CODES.sub(b" ", _LONG_ASCII.sub(rb"\1", head[:HEAD_BYTES])).rstrip(_NOT_ASCII)
    return sample + b" " * (-len(sample) % 4)


def transcoder(head: bytes, name: str, notes: list[str]) -> Step | None:
    """Returns the step that makes UTF-8 of this text, or None if it is UTF-8."""
    encoding = encoding_of(head)
    if encoding == "utf_8":
        return None
    decoder = codecs.getincrementaldecoder(encoding)("replace")

    def transcode(data: bytes, is_last: bool) -> bytes:
        # The appended lines would turn into nonsense, and a failure among them would go unseen.
        if encoding.startswith("utf_16") and _ASCII_LINES.search(data):
            raise InputError(f"{name}: the file is part UTF-16 and part UTF-8. Give each part as a file of its own")
        return decoder.decode(data, is_last).encode()

    return transcode
