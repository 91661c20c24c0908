"""Writes output files without ever harming an input or leaving half a file."""

import os
from collections.abc import Iterable
from pathlib import Path

from logdoctor.errors import InputError


def refuse_overwriting(output: Path, inputs: Iterable[str]) -> None:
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


def write_atomically(path: Path, data: bytes) -> None:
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
