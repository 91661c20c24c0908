"""The steps from a file's bytes to its text. To read a new kind of wrapping, add a step to `_STEPS`."""

from collections.abc import Callable

from logdoctor.ingest import decoding, exports, hard_wraps, nesting, notebooks, order, partial_lines
from logdoctor.ingest.buffering import OPENING_BYTES
from logdoctor.ingest.streams import Step

_STEPS = (
    notebooks.notebook_outputs,
    exports.exported_text,
    partial_lines.cri_lines,
    hard_wraps.unwrapped_lines,
    order.oldest_first,
)
"""In order, after decoding. Each sees the head as those before it left it, and returns a `Step` if it applies."""

_TEXT_BYTES = b"\0\a\b\t\n\v\f\r\x1b" + bytes(range(32, 256))
_BINARY_STARTS = (b"PK\3\4", b"\x89PNG", b"\x7fELF", b"%PDF", b"\x93NUMPY", b"\x89HDF", b":W&B", b"\xff\xd8\xff")
_MOST_CONTROL_SHARE = 0.04  # random bytes have 9%
_STRAY_CONTROLS = 2


def choose_steps(
    head: bytes, name: str, notes: list[str], holds_metrics: Callable[[bytes], object]
) -> tuple[list[Step], bytes]:
    """Returns the steps that a file needs, and what they made of its head.

    Once the text is a table or records of metrics, it is left as it is: its columns would be lost in unwrapping.
    """
    steps = []
    if step := decoding.transcoder(head, name, notes):
        steps.append(step)
        head = step(head, False)
    nesting.check_depth(head[:OPENING_BYTES], name)
    for step_for in _STEPS:
        if holds_metrics(head[:OPENING_BYTES]):
            break
        if step := step_for(head, name, notes):
            steps.append(step)
            head = step(head, False)
    return steps, head


def is_binary(head: bytes) -> bool:
    """Whether the head has a binary format's signature, or more control codes than text has. NULs may be a hole."""
    controls, filled = len(head.translate(None, _TEXT_BYTES)), len(head) - head.count(0)
    return head.startswith(_BINARY_STARTS) or controls > max(_MOST_CONTROL_SHARE * filled, _STRAY_CONTROLS)
