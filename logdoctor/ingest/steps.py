"""The steps from a file's bytes to its text. To read a new kind of wrapping, add a step to `_STEPS`."""

from logdoctor.ingest import containers, decoding
from logdoctor.ingest.streams import Step

_STEPS = (decoding.transcoder, containers.notebook_outputs, containers.docker_output)
"""In order. Each sees the head as the steps before it left it, and returns a `Step`, or None if it does not apply."""

_TEXT_BYTES = b"\0\a\b\t\n\v\f\r\x1b" + bytes(range(32, 256))
_BINARY_STARTS = (b"PK\3\4", b"\x89PNG", b"\x7fELF", b"%PDF", b"\x93NUMPY", b"\x89HDF", b":W&B", b"\xff\xd8\xff")
_MOST_CONTROL_SHARE = 0.04  # random bytes have 9%
_STRAY_CONTROLS = 2


def choose_steps(head: bytes, name: str, notes: list[str]) -> tuple[list[Step], bytes]:
    """Returns the steps that a file needs, and what they made of its head."""
    steps = []
    for step_for in _STEPS:
        if step := step_for(head, name, notes):
            steps.append(step)
            head = step(head, False)
    return steps, head


def is_binary(head: bytes) -> bool:
    """Whether the head has a binary format's signature, or more control codes than text has. NULs may be a hole."""
    controls, filled = len(head.translate(None, _TEXT_BYTES)), len(head) - head.count(0)
    return head.startswith(_BINARY_STARTS) or controls > max(_MOST_CONTROL_SHARE * filled, _STRAY_CONTROLS)
