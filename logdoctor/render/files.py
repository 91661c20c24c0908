"""Writes output files without ever harming an input or leaving half a file."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from logdoctor.errors import InputError


def refuse_outputs(html: Path | None, plot: Path | None, inputs: Sequence[str]) -> None:
    """Raises `InputError` unless the post-mortem and the picture, where given, can safely be written."""
    if plot and plot.suffix.lower() not in (".png", ".svg"):
        raise InputError(f"{plot}: --plot writes .png or .svg")
    if html and plot and html.resolve() == plot.resolve():
        raise InputError(f"{html}: --html and --plot name the same file")
    for output in filter(None, (html, plot)):
        refuse_overwriting(output, inputs)


def refuse_overwriting(output: Path, inputs: Iterable[str]) -> None:
    """Raises `InputError` if `output` is one of the inputs, or no file can be written there."""
    if output.is_dir():
        raise InputError(f"{output}: is a folder; give a file name")
    if not output.resolve().parent.is_dir():
        raise InputError(f"{output}: its folder does not exist")
    for name in inputs:
        try:
            is_input = os.path.samestat(os.fstat(0) if name == "-" else os.stat(name), output.stat())
        except (OSError, ValueError):
            is_input = os.path.abspath(name) == os.path.abspath(output)
        if is_input:
            raise InputError(f"{output}: is also an input, so it will not be overwritten")


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replaces a file in one step, keeping its permissions. Text is written as UTF-8."""
    data = content.encode(errors="replace") if isinstance(content, str) else content
    target = path.resolve()
    temporary = target.with_name(f".{target.name}.{os.urandom(4).hex()}.tmp")
    try:
        # A device or a pipe cannot be replaced.
        if path.exists() and not path.is_file():
            path.write_bytes(data)
            return
        try:
            temporary.write_bytes(data)
            if target.exists():
                temporary.chmod(target.stat().st_mode & 0o777)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written ({error.strerror})") from None
