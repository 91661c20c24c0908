"""Creates a job's log without ever overwriting one."""

import itertools
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from logdoctor.errors import InputError


def create_log(wanted: Path | None) -> tuple[Path, BinaryIO]:
    """Returns a new log's path and its unbuffered file. If `train.log` exists, that is `train-2.log`, and so on."""
    wanted = wanted or Path(f"run-{datetime.now():%Y%m%d-%H%M%S}.log")
    if wanted.is_dir():
        raise InputError(f"cannot write the log {wanted}: it is a folder")
    numbered = (wanted.with_stem(f"{wanted.stem}-{number}") for number in itertools.count(2))
    path = wanted
    try:
        wanted.parent.mkdir(parents=True, exist_ok=True)
        while True:
            try:
                return path, path.open("xb", buffering=0)
            except FileExistsError:
                path = next(numbered)
    except OSError as error:
        raise InputError(f"cannot write the log {path}: {error.strerror} ({error.filename})") from error
