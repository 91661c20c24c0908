"""Reads one file, whatever it holds, into tables of matches."""

import io
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from logdoctor.errors import InputError
from logdoctor.ingest import containers, streams
from logdoctor.ingest.locate import STDIN, is_mlflow_run, is_url, locate, open_location
from logdoctor.ingest.text import LogText, Quotable
from logdoctor.metricfiles import delimited, documents, mlflow, tensorboard
from logdoctor.metricfiles.recording import Recording
from logdoctor.parsing.recognise import Recogniser
from logdoctor.parsing.rows import Rows
from logdoctor.parsing.scanner import Scanner

Progress = Callable[[int], None]
"""Told how many more bytes of input have been read."""

_SPOOL_IN_MEMORY = 4 << 20


class NotALog(InputError):
    """Empty or binary: an error where the user named the file, and nothing unusual in a folder."""


@dataclass(frozen=True)
class Source:
    name: str
    text: Quotable
    lines: int
    notes: Sequence[str] = ()
    matches: Mapping[str, Rows] = field(default_factory=dict)
    recording: Recording | None = None


def read_sources(
    names: Sequence[str], recogniser: Recogniser, stack: ExitStack, progress: Progress | None = None
) -> list[Source]:
    """Files stay open on `stack`, since quotes are fetched from them after the verdict."""
    locations = {_identity(location.name): location for name in names for location in locate(name)}
    sources, refusals = [], []
    for location in locations.values():
        with ExitStack() as files:
            try:
                source = read_source(location.name, recogniser, files, progress)
            except NotALog as refusal:
                # An empty stderr beside a full stdout is normal.
                if location.named and not isinstance(refusal, Empty):
                    raise
                refusals.append(refusal)
                continue
            if location.named or source.matches or source.recording:
                sources.append(source)
                stack.push(files.pop_all())
    if not sources:
        raise refusals[0] if len(locations) == 1 and refusals else NotALog(f"{', '.join(names)}: no log text in there")
    return sources


class Empty(NotALog):
    pass


def _identity(name: str) -> str:
    return name if name == STDIN or is_url(name) or "\0" in name else os.path.realpath(name)


def read_source(name: str, recogniser: Recogniser, stack: ExitStack, progress: Progress | None = None) -> Source:
    path, _, run = name.rpartition(mlflow.RUN_MARK)
    if path and not os.path.exists(name) and os.path.isfile(path):
        return _recorded(name, mlflow.read_database(path, run))
    if os.path.isdir(name) and is_mlflow_run(Path(name)):
        return _recorded(name, mlflow.read_run_folder(Path(name)))

    file = stack.enter_context(open_location(name))
    is_file = name != STDIN and os.path.isfile(name)
    name = "stdin" if name == STDIN else name
    notes: list[str] = []
    head, chunks, changed = streams.decompress(_counted(streams.read_chunks(file, name), progress), name, notes)
    if tensorboard.is_event_file(head):
        return _recorded(name, tensorboard.read_events(chunks), notes)
    if mlflow.is_database(head) and is_file and not changed:
        return _recorded(name, mlflow.read_database(name, ""))
    if encoding := streams.wide_encoding(head):
        (head, chunks), changed = streams.peek(streams.transcode(chunks, encoding)), True
    if streams.is_binary(head):
        raise NotALog(f"{name}: a binary file, not a log")

    if containers.is_notebook(head):
        notes.append("Line numbers count the notebook's output text.")
        chunks, changed = iter([containers.notebook_text(streams.read_whole(chunks, name), name)]), True
    elif containers.is_docker(head):
        chunks, changed = containers.docker_text(chunks), True
    elif source := _read_text_metrics(name, head, chunks, notes):
        return source
    spool = None if is_file and not changed else stack.enter_context(tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY))
    return _scan(name, chunks, recogniser, spool or file, spool, notes)


def _counted(chunks: streams.Chunks, progress: Progress | None) -> streams.Chunks:
    for chunk in chunks:
        yield chunk
        if progress:
            progress(len(chunk))


def _read_text_metrics(name: str, head: bytes, chunks: streams.Chunks, notes: list[str]) -> Source | None:
    if documents.is_document(head):
        data = streams.read_whole(chunks, name)
        recording = documents.read_document(data, name)
    elif mlflow.is_metric_file(head):
        return _recorded(name, mlflow.read_metric_file(streams.read_whole(chunks, name), name), notes)
    elif header := delimited.find_header(head):
        data = streams.read_whole(chunks, name)
        data = data if b"\n" in data else data.replace(b"\r", b"\n")
        recording = delimited.read_delimited(data, header, name)
    else:
        return None
    return Source(name, LogText(io.BytesIO(data)), data.count(b"\n"), [*notes, *recording.notes], recording=recording)


def _recorded(name: str, recording: Recording, notes: Sequence[str] = ()) -> Source:
    return Source(name, recording, recording.records, [*notes, *recording.notes], recording=recording)


def _scan(
    name: str,
    chunks: streams.Chunks,
    recogniser: Recogniser,
    file: IO[bytes],
    spool: IO[bytes] | None,
    notes: list[str],
) -> Source:
    text = LogText(file)
    scanner = Scanner(recogniser, text)
    empty = True
    for chunk in chunks:
        empty = empty and not chunk.strip(b"\0 \t\r\n\xef\xbb\xbf")
        if spool:
            try:
                spool.write(chunk)
            except OSError as error:
                raise InputError(
                    f"{name}: cannot be copied to a temporary file ({error.strerror}); set TMPDIR"
                ) from None
        scanner.feed(chunk)
    if empty:
        raise Empty(f"{name}: {'no text could be read. ' + notes[0] if notes else 'the file is empty'}")
    scanner.finish()
    return Source(name, text, scanner.lines, [*notes, *scanner.notes], scanner.tables())
