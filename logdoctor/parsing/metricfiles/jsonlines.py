"""JSON Lines with one object of metrics per line: trainer_log.jsonl, a W&B history, mmengine's scalars.json."""

import io
import json
import re
from typing import Any

import numpy as np

from logdoctor.model.position import OFFSET_BITS, position_at
from logdoctor.model.vocabulary import NUMBER
from logdoctor.parsing.metricfiles.alike import lines_like
from logdoctor.parsing.metricfiles.cells import ABSENT, is_number
from logdoctor.parsing.metricfiles.layout import Layout, RowReader, layout_of
from logdoctor.parsing.metricfiles.recording import BadMetricFile, Recording

DECODER = json.JSONDecoder(parse_int=float)

_NUMBER = re.compile(NUMBER)
_PADDING = " \t\r\n\ufeff\xa0,\x1e"
_SAMPLE_LINES = 200
_LEAST_SHARE = 0.8
_DEEPEST = 4
_LINES_BETWEEN_TRIES = 31
"""How often to try reading many lines at once. A prime does not keep meeting the same kind of line in a cycle."""
_WRAPPERS = frozenset({"metrics", "data", "logs", "log", "values", "scalars"})
_SETTINGS = frozenset({"config", "args", "hparams", "params", "hyperparameters"})
_STEP_OF_TOTAL = re.compile(r"(?P<step>\d{1,15})/(?P<total>\d{1,15})")
_MESSAGES = frozenset({"message", "msg", "error", "exception", "traceback", "exc_info"})


def _parse(line: str) -> dict[str, Any] | None:
    line = line.strip(_PADDING)
    if not line.startswith("{"):
        return None
    # A line that was put together by hand may have a comma after its last value.
    if (body := line.removesuffix("}").rstrip()).endswith(","):
        line = body[:-1] + "}"
    try:
        return flattened(DECODER.decode(line))
    except (ValueError, RecursionError):
        return None


def _has_content(line: str) -> bool:
    return bool(line.strip(_PADDING + "[]"))


def flattened(entry: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """`{"train": {"loss": 1}}` becomes `{"train/loss": 1}`."""
    flat = {}
    for key, value in entry.items():
        key = key.strip()
        if type(value) is not dict:
            flat[key] = value[0] if type(value) is list and len(value) == 1 else value
        elif depth < _DEEPEST and key.lower() not in _SETTINGS:
            prefix = "" if key.lower() in _WRAPPERS else f"{key}/"
            flat |= {prefix + inner: item for inner, item in flattened(value, depth + 1).items()}
    return flat


def numbers_in(entry: dict[str, Any]) -> dict[str, float]:
    """Quoted numbers count, since strict JSON has no other way to write NaN. A null is "not logged"."""
    return {
        key: float(value.strip().removesuffix(".0")) if isinstance(value, str) else value
        for key, value in entry.items()
        if type(value) is float or (type(value) is str and _NUMBER.fullmatch(value.strip()))
    }


def has_metrics(entry: dict[str, Any]) -> bool:
    return not numbers_in(entry).keys().isdisjoint(layout_of(tuple(entry)).judged)


def is_json_lines(head: bytes) -> bool:
    """A console log with some JSON in it is left to the parsers."""
    lines = [line for line in re.split(r"[\r\n]+", head.decode(errors="replace")) if _has_content(line)][:_SAMPLE_LINES]
    if sum(line.lstrip(_PADDING).startswith("{") for line in lines) < _LEAST_SHARE * len(lines):
        return False
    entries = [entry for entry in map(_parse, lines) if entry is not None]
    return any(map(has_metrics, entries)) and len(entries) >= _LEAST_SHARE * (len(lines) - 1)


def read_json_lines(data: bytes, name: str) -> Recording:
    recording = Recording("jsonl")
    reader, file, number = RowReader(recording, name), io.BytesIO(data), 0
    while raw := file.readline():
        number += 1
        line = raw.decode(errors="replace")
        entry = _parse(line)
        if entry is None:
            _note_other_line(line, number, recording)
            continue
        layout, numbers = layout_of(tuple(entry)), numbers_in(entry)
        if count := _STEP_OF_TOTAL.fullmatch(str(entry.get(layout.step))):
            numbers[layout.step], recording.total = float(count["step"]), int(count["total"])
        _check_values(entry, numbers, layout, f"{name}: line {number}")
        is_judged = not numbers.keys().isdisjoint(layout.judged)
        # With neither a counter nor a loss, it is a line of settings.
        if is_judged or layout.step in numbers or layout.epoch in numbers:
            reader.add(position_at(number), layout, numbers, entry)
        if not is_judged and not _MESSAGES.isdisjoint(entry):
            recording.other_lines.add(number)
        if is_judged and number % _LINES_BETWEEN_TRIES == 0 and layout.has_distinct_metrics:
            fixed = (layout.rank, layout.total, *layout.labels)
            if stretch := lines_like(raw, data, file.tell(), _parse, fixed):
                columns = {key: np.full(stretch.lines, value) for key, value in numbers.items()} | stretch.columns
                reader.add_alike((number + 1 + np.arange(stretch.lines)) << OFFSET_BITS, layout, columns, entry)
                number += stretch.lines
                file.seek(stretch.end)
    recording.note_vanished_loss("null or absent")
    return recording


def _note_other_line(line: str, number: int, recording: Recording) -> None:
    """Notes a line that is no JSON object."""
    if line.startswith('{"') and not line.endswith("\n"):
        recording.note("The last line is cut short and was not read.")
    elif _has_content(line):
        recording.other_lines.add(number)


def _check_values(entry: dict[str, Any], numbers: dict[str, float], layout: Layout, where: str) -> None:
    for key in (layout.step, *layout.judged):
        value = entry.get(key)
        if key not in numbers and type(value) is str and value.lower() not in ABSENT and is_number(value.strip()):
            raise BadMetricFile(f"{where}: {value[:40]!r} under {key!r} is not a plain number")
