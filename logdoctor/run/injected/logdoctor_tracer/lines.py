"""The lines that the tracer prints."""

from __future__ import annotations

import contextlib
import os

import torch

from .blame import Origin
from .sites import module_path, tensor_path
from .wording import format_line

# A foreach operation has hundreds of inputs.
_MOST_RANGES_SHOWN = 4


def say(event: str, **fields: object) -> None:
    """Prints one line, with this process's rank if it has one."""
    # One write to the descriptor: ranks do not mix their lines, and a replaced sys.stderr cannot swallow it.
    with contextlib.suppress(OSError):
        os.write(2, format_line(event, {"rank": _rank(), **fields}))


def say_origin(origin: Origin, reached: str) -> None:
    """Prints where a non-finite value was made, and what it reached."""
    call = origin.call
    user, library, module = call.site
    line = user or library
    say(
        "trace found",
        step=call.step,
        phase=call.phase,
        operation=call.operation,
        module=None if module is None else module_path(module),
        tensor=tensor_path(origin.address) if call.phase in ("input", "optimizer") else None,
        file=line and line.file,
        line=line and line.number,
        via=f"{library.file}:{library.number}" if user and library else None,
        dtype=str(origin.dtype).replace("torch.", ""),
        value=origin.value,
        inputs=",".join(map(str, call.input_ranges[:_MOST_RANGES_SHOWN])) or None,
        reached=reached,
    )


def _rank() -> object:
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank()
    return os.environ.get("RANK")
