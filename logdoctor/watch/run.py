"""A run that is read as its bytes arrive."""

import codecs
import tempfile
from contextlib import ExitStack

from logdoctor.config import Config
from logdoctor.errors import InputError
from logdoctor.ingest import containers, streams
from logdoctor.ingest.text import LogText
from logdoctor.parsing.metricfiles import delimited, tensorboard
from logdoctor.parsing.scanner import Scanner
from logdoctor.parsing.sources import Source
from logdoctor.pipeline import Analysis, analyse, recogniser_for

_ENOUGH_TO_TELL = 12


def _is_csv(head: bytes) -> bool:
    """The console's table reader would misplace the values beside an empty cell."""
    header = delimited.find_header(head)
    return (
        header is not None
        and header.separator in ",;"
        and (header.separator * 2).encode() in head.replace(b"\n", header.separator.encode())
    )


class LiveRun:
    """Scans only new bytes. It keeps its own copy of the text to quote from, since the file may be rotated away."""

    def __init__(self, name: str, config: Config) -> None:
        self._name, self._config = name, config
        self._files = ExitStack()
        self._copy = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._text = LogText(self._copy)
        self._scanner = Scanner(recogniser_for(config), self._text)
        self._head: bytes | None = b""
        self._decoder: codecs.IncrementalDecoder | None = None

    def close(self) -> None:
        self._files.close()

    def feed(self, data: bytes) -> None:
        if self._head is not None:
            self._head += data
            if len(self._head) < _ENOUGH_TO_TELL:
                return
            data, self._head = self._head, None
            self._recognise(data[: streams.HEAD_BYTES])
        self._scan(self._decoder.decode(data).encode() if self._decoder else data)

    def _recognise(self, head: bytes) -> None:
        if encoding := streams.wide_encoding(head):
            self._decoder = codecs.getincrementaldecoder(encoding)("replace")
        elif streams.is_binary(head) or tensorboard.is_event_file(head) or containers.is_docker(head) or _is_csv(head):
            raise InputError(f"{self._name}: watch follows console text. For this kind of file, use logdoctor diagnose")

    def _scan(self, data: bytes) -> None:
        self._copy.seek(0, 2)
        self._copy.write(data)
        self._scanner.feed(data)

    def finish(self) -> None:
        if self._head:
            self._scan(self._head)
        self._head = None
        self._scanner.finish()

    def analysis(self) -> Analysis:
        scanner = self._scanner
        return analyse([Source(self._name, self._text, scanner.lines, scanner.notes, scanner.tables())], self._config)
