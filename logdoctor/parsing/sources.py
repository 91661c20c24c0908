"""Reads one file, whatever it holds, into tables of matches."""

import io
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from logdoctor.errors import InputError
from logdoctor.ingest import containers, streams
from logdoctor.ingest.locate import STDIN, Location, is_mlflow_run, is_url, locate, open_location
from logdoctor.ingest.text import LogText, Quotable
from logdoctor.parsing.metricfiles import delimited, documents, jsonlines, mlflow, tensorboard
from logdoctor.parsing.metricfiles.recording import BadMetricFile, Recording
from logdoctor.parsing.recognise import Recogniser
from logdoctor.parsing.rows import Rows
from logdoctor.parsing.scanner import Scanner

Progress = Callable[[int], None]
"""Told how many more bytes of input have been read."""

_SPOOL_IN_MEMORY = 4 << 20
_OWN_REPORT = re.compile(rb'(?:FAILED|DEGRADED|HEALTHY|UNKNOWN)  \S|\{\s*"schema_version"')


class NotALog(InputError):
    """Empty or binary: an error where the user named the file, and nothing unusual in a folder."""


class Empty(NotALog):
    """No error beside other files: an empty stderr is normal."""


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
    sources: list[Source] = []
    refusals: list[InputError] = []
    for location in locations.values():
        with ExitStack() as files:
            try:
                source = _read(location, recogniser, files, progress)
            except (NotALog, BadMetricFile) as refusal:
                if location.named and not isinstance(refusal, Empty):
                    raise
                refusals.append(refusal)
                continue
            if location.named or source.matches or source.recording:
                sources.append(source)
                stack.push(files.pop_all())
    unusable = [refusal for refusal in refusals if isinstance(refusal, BadMetricFile)]
    if not sources:
        if unusable or (len(locations) == 1 and refusals):
            raise (unusable or refusals)[0]
        raise NotALog(f"{', '.join(names)}: no log text in there")
    first, *rest = _without_older_states(sources)
    return [replace(first, notes=[*first.notes, *(f"Left out {refusal}." for refusal in unusable)]), *rest]


def _without_older_states(sources: Sequence[Source]) -> list[Source]:
    """Each of the Trainer's checkpoints holds the whole history so far, so the longest has all."""
    lengths: dict[Path, dict[str, int]] = {}
    for source in sources:
        if source.recording and source.recording.format == "trainer_state.json":
            folder = Path(source.name).parent
            run = folder.parent if folder.name.startswith("checkpoint-") else folder
            lengths.setdefault(run / Path(source.name).name, {})[source.name] = source.recording.records
    older = {name for states in lengths.values() for name in sorted(states, key=states.__getitem__)[:-1]}
    return [source for source in sources if source.name not in older]


def _identity(name: str) -> str:
    return name if name == STDIN or is_url(name) or "\0" in name else os.path.realpath(name)


def _read(location: Location, recogniser: Recogniser, stack: ExitStack, progress: Progress | None) -> Source:
    name = location.name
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
        return _recorded(name, tensorboard.read_events(chunks, name), notes)
    if mlflow.is_database(head) and is_file and not changed:
        return _recorded(name, mlflow.read_database(name, ""))
    if encoding := streams.wide_encoding(head):
        (head, chunks), changed = streams.peek(streams.transcode(chunks, encoding)), True
    if streams.is_binary(head):
        raise NotALog(f"{name}: a binary file, not a log")

    if not location.named and _OWN_REPORT.match(head):
        raise NotALog(f"{name}: one of logdoctor's own reports")

    if containers.is_notebook(head):
        notes.append("Line numbers count the notebook's output text.")
        chunks, changed = iter([containers.notebook_text(streams.read_whole(chunks, name), name)]), True
    elif containers.is_docker(head):
        chunks, changed = containers.docker_text(chunks), True
    elif mlflow.is_metric_file(head):
        return _recorded(name, mlflow.read_metric_file(streams.read_whole(chunks, name), name), notes)
    elif read := _text_metrics_reader(head):
        data = streams.read_whole(chunks, name)
        data = data if b"\n" in data else data.replace(b"\r", b"\n")
        if recording := read(data, name):
            return _with_other_lines(name, data, recording, recogniser, notes)
        chunks = iter([data])
    elif not location.named and _is_data(name):
        raise NotALog(f"{name}: holds no metrics")
    if is_file and not changed:
        return _scan(name, chunks, recogniser, file, None, notes)
    spool = stack.enter_context(tempfile.SpooledTemporaryFile(_SPOOL_IN_MEMORY))  # noqa: SIM115 - the stack closes it
    return _scan(name, chunks, recogniser, spool, spool, notes)


def _counted(chunks: streams.Chunks, progress: Progress | None) -> streams.Chunks:
    for chunk in chunks:
        yield chunk
        if progress:
            progress(len(chunk))


def _is_data(name: str) -> bool:
    """A data set or a file of settings in a run's folder could be taken for readings, or even for a traceback."""
    path = Path(name.lower())
    return path.suffix in (".json", ".jsonl", ".csv", ".tsv") and "log" not in path.stem


def _text_metrics_reader(head: bytes) -> Callable[[bytes, str], Recording | None] | None:
    if documents.is_document(head):
        return documents.read_document
    if jsonlines.is_json_lines(head):
        return jsonlines.read_json_lines
    header = delimited.find_header(head)
    return (lambda data, name: delimited.read_delimited(data, header, name)) if header else None


def _with_other_lines(name: str, data: bytes, recording: Recording, recogniser: Recogniser, notes: list[str]) -> Source:
    """Metrics printed to the console may have a traceback around them, so the parsers get the remaining lines."""
    source = Source(name, LogText(io.BytesIO(data)), data.count(b"\n") + (not data.endswith(b"\n")))
    if others := set(recording.other_lines):
        lines = enumerate(data.split(b"\n"), start=1)
        rest = b"\n".join(line if number in others else b"" for number, line in lines)
        scanner = Scanner(recogniser, LogText(io.BytesIO(rest)))
        scanner.feed(rest)
        scanner.finish()
        source, notes = replace(source, matches=scanner.tables()), [*notes, *scanner.notes]
    return replace(source, notes=[*notes, *recording.notes], recording=recording)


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
