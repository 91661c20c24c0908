"""Joins the pieces into which a container's runtime splits a long line, at 16 KiB and even in mid-number."""

import re

from logdoctor.ingest import limits
from logdoctor.ingest.buffering import by_lines
from logdoctor.ingest.streams import Step

_CRI_PREFIX = re.compile(rb"\d{4}-\d\d-\d\dT\S{9,30} (?P<stream>std(?:out|err)) (?P<tag>[FP]) ")


class Pieces:
    """The unended text of each stream. stdout may print between two pieces of stderr."""

    def __init__(self) -> None:
        self._unended: dict[object, bytes] = {}

    def add(self, stream: object, piece: bytes) -> bytes:
        """Returns the text that this piece completes, up to its last line break or redraw."""
        text = self._unended.pop(stream, b"") + piece
        end = len(text) if len(text) > limits.RECORD_BYTES else max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if rest := text[end:]:
            self._unended[stream] = rest
        return text[:end]

    def rest(self) -> bytes:
        """Returns the text that never got its line break."""
        return b"\n".join(self._unended.values())


def cri_lines(head: bytes, name: str, notes: list[str]) -> Step | None:
    """Returns the step that joins each `P` (partial) line to the next of its stream, if this is a Kubernetes log.

    It gives one line out for each line in, so that line numbers still point into the file.
    """
    if not _CRI_PREFIX.match(head):
        return None
    pieces = Pieces()

    def join(line: bytes) -> bytes:
        prefix = _CRI_PREFIX.match(line)
        if not prefix:
            return line
        piece = line[prefix.end() :]
        if prefix["tag"] == b"P":
            piece = piece.removesuffix(b"\n")
        text = pieces.add(prefix["stream"], piece)
        return prefix[0] + text.removesuffix(b"\n") + b"\n" if text else b"\n"

    return by_lines(lambda lines, is_last: b"".join(map(join, lines)) + (pieces.rest() if is_last else b""))
