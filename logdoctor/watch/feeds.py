"""Where a watched run's bytes come from: a growing file, or a pipe that is passed through."""

import os
import select
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from typing import IO

from logdoctor.errors import InputError

READ_BYTES = 4 << 20
"""A shorter read than this has reached the end of what was written."""
_FINGERPRINT_BYTES = 256
_STALE_SECONDS = 3600


class Replaced(Exception):
    """The file was truncated or rotated, and is now read from its start."""


class FileFeed:
    def __init__(self, path: str) -> None:
        self.ended = threading.Event()
        """Never set: a file can always grow."""
        self._path = path
        self._file: IO[bytes] | None = None
        self._recent = b""

    @property
    def age(self) -> float:
        """Seconds since it was last written to. A file server's clock may be off by minutes, so only an hour counts."""
        age = time.time() - os.fstat(self._file.fileno()).st_mtime if self._file else 0
        return age if age > _STALE_SECONDS else 0

    def read(self) -> bytes:
        """Some new bytes, or none if there are none yet."""
        try:
            return self._read()
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise InputError(f"{self._path}: cannot be read ({error.strerror})") from None

    def _read(self) -> bytes:
        if self._file is None:
            self._file = open(self._path, "rb", buffering=0)  # noqa: SIM115
        file = self._file
        # A file that was truncated may already have grown past the old offset.
        file.seek(file.tell() - len(self._recent))
        if file.read(len(self._recent)) == self._recent:
            data = file.read(READ_BYTES)
            self._recent = (self._recent + data[-_FINGERPRINT_BYTES:])[-_FINGERPRINT_BYTES:]
            if data or os.path.samestat(os.fstat(file.fileno()), os.stat(self._path)):
                return data
        file.close()
        self._file, self._recent = None, b""
        raise Replaced


class PipeFeed:
    """Copies stdin to stdout on a thread of its own, so that no analysis can hold up or break the writer."""

    age = 0.0

    def __init__(self) -> None:
        self._backlog = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        self._lock = threading.Lock()
        self._written = self._taken = 0
        self._error: OSError | None = None
        self.ended = threading.Event()
        threading.Thread(target=self._pass_through, daemon=True).start()

    def read(self) -> bytes:
        if self._error:
            raise InputError(f"the text cannot be kept in a temporary file ({self._error.strerror}); set TMPDIR")
        with self._lock:
            self._backlog.seek(self._taken)
            data = self._backlog.read(min(self._written - self._taken, READ_BYTES))
            self._taken += len(data)
            if self._taken == self._written:
                self._backlog.truncate(0)
                self._taken = self._written = 0
        return data

    def _pass_through(self) -> None:
        try:
            pass_through(self._keep)
        finally:
            self.ended.set()

    def _keep(self, data: bytes) -> None:
        try:
            with self._lock:
                self._backlog.seek(self._written)
                self._written += 0 if self._error else self._backlog.write(data)
        except OSError as error:
            self._error = error


def pass_through(keep: Callable[[bytes], None]) -> None:
    """Copies stdin to stdout until it ends, and goes on taking it even if stdout closes."""
    has_reader = True
    while data := _read_stdin():
        has_reader = has_reader and _write_stdout(data)
        keep(data)


def _read_stdin() -> bytes:
    while True:
        try:
            return os.read(sys.stdin.fileno(), 1 << 16)
        except BlockingIOError:
            select.select([sys.stdin], [], [])
        except OSError:
            return b""


def _write_stdout(data: bytes) -> bool:
    while data:
        try:
            data = data[os.write(sys.stdout.fileno(), data) :]
        except BlockingIOError:
            select.select([], [sys.stdout], [])
        except OSError:
            return False
    return True
