"""Makes a `Step`, which gets arbitrary pieces, of a function that needs whole lines or the whole file."""

from collections.abc import Callable

from logdoctor.ingest import limits
from logdoctor.ingest.streams import Step

OPENING_BYTES = 1 << 16
"""How much of the head is enough to tell that a step does not apply."""


def by_lines(convert: Callable[[list[bytes], bool], bytes]) -> Step:
    """Returns a step that calls `convert` with whole lines, and with whether they are the last.

    Each has its line break, but for the file's last and for one that is too long to wait for.
    """
    unended = b""

    def step(data: bytes, is_last: bool) -> bytes:
        nonlocal unended
        *ended, unended = (unended + data).split(b"\n")
        lines = [line + b"\n" for line in ended]
        if unended and (is_last or len(unended) > limits.RECORD_BYTES):
            lines.append(unended)
            unended = b""
        return convert(lines, is_last)

    return step


def at_the_end(convert: Callable[[bytes], bytes], name: str) -> Step:
    """Returns a step that gives nothing until it can call `convert` with the whole file."""
    document = bytearray()

    def step(data: bytes, is_last: bool) -> bytes:
        document.extend(data)
        limits.check_document_size(len(document), name)
        return convert(bytes(document)) if is_last else b""

    return step
