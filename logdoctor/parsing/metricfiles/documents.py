"""JSON documents: the Trainer's `trainer_state.json`, a list of records, and NVIDIA's `nvlog.json` of 2019."""

import math
import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Any

from logdoctor.ingest.containers import load_json
from logdoctor.model.position import position_at
from logdoctor.parsing.metricfiles.jsonlines import DECODER, flattened, has_metrics, numbers_in
from logdoctor.parsing.metricfiles.layout import RowReader, layout_of
from logdoctor.parsing.metricfiles.recording import BadMetricFile, Recording

_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
_LIST = re.compile(r'(?:\xef\xbb\xbf)?\s*\[(?=\s*\{\s*")')
_HISTORY = re.compile(r'"log_history"\s*:\s*\[')
_ENTRY = re.compile(r"[\s,]*(?=\{)")
_PLANNED = re.compile(r'"max_steps"\s*:\s*(\d{1,15})')
_ELEMENT = re.compile(r"-?\d[\d.eE+-]*|NaN|-?Infinity|null")


def is_document(head: bytes) -> bool:
    text = head.decode("latin-1")
    if opening := _LIST.match(text):
        return any(has_metrics(entry) for entry, _, _ in _entries(text, opening.end(), []))
    is_nvlog = bool(re.match(rb'\s*\{\s*"run"\s*:\s*\{\s*\n', head))
    return bool(_OPENING.match(head)) and (bool(_HISTORY.search(text)) or is_nvlog)


def read_document(data: bytes, name: str) -> Recording:
    # Latin-1 keeps offsets equal to byte offsets.
    text = data.decode("latin-1")
    breaks = [-1, *(found.start() for found in re.finditer("\n", text))]

    def position(offset: int) -> int:
        line = bisect_left(breaks, offset)
        return position_at(line, offset - breaks[line - 1] - 1)

    if opening := _LIST.match(text):
        return _records(text, opening.end(), position, name)
    if history := _HISTORY.search(text):
        return _trainer_state(text, history.end(), position)
    try:
        return _nvlog(text, load_json(text, name), position)
    except (KeyError, TypeError, AttributeError, ValueError, OverflowError):
        raise BadMetricFile(f"{name}: a JSON document, but not one of metrics") from None


def _entries(text: str, start: int, notes: list[str]) -> Iterator[tuple[dict[str, Any], int, int]]:
    """The objects of a list with their spans, one by one, so that a file cut in mid-write gives what it holds."""
    while opening := _ENTRY.match(text, start):
        try:
            entry, start = DECODER.raw_decode(text, opening.end())
        except (ValueError, RecursionError):
            break
        yield flattened(entry), opening.end(), start
    if not text[start:].lstrip(", \t\r\n").startswith("]"):
        notes.append("The history is cut short or damaged. It was read up to there.")


def _records(text: str, start: int, position: Callable[[int], int], name: str) -> Recording:
    recording = Recording("json")
    reader = RowReader(recording, name)
    for entry, begin, end in _entries(text, start, recording.notes):
        layout, numbers = layout_of(tuple(entry)), numbers_in(entry)
        # Where a record spans lines, the one worth quoting is that of a NaN, or else of the loss.
        cited = min(layout.judged, key=lambda key: math.isfinite(numbers.get(key, 0)), default="")
        reader.add(position(max(text.find(f'"{cited}"', begin, end), begin)), layout, numbers, entry)
    recording.finish_if_complete()
    return recording


def _trainer_state(text: str, start: int, position: Callable[[int], int]) -> Recording:
    recording = Recording("trainer_state.json")
    recording.summaries.add("train_loss")
    if planned := _PLANNED.search(text):
        recording.total = float(planned[1])
    for entry, begin, end in _entries(text, start, recording.notes):
        numbers = numbers_in(entry)
        step, epoch = numbers.pop("step", math.nan), numbers.pop("epoch", math.nan)
        for key, value in numbers.items():
            recording.add(position(max(text.find(f'"{key}"', begin, end), begin)), key, value, step, epoch)
    recording.finish_if_complete()
    return recording


def _nvlog(text: str, document: dict[str, Any], position: Callable[[int], int]) -> Recording:
    recording = Recording("nvlog.json")
    for section in ("epoch", "iter"):
        columns = document[section]
        opening = re.search(rf'"{section}"\s*:\s*\{{', text)
        for name, values in columns.items():
            if name == "x" or not opening:
                continue
            if section == "epoch":
                recording.summaries.add(name)
                places = [(epoch, math.nan) for epoch in columns["x"]]
            else:
                values = [value for epoch in values for value in epoch]
                places = [(epoch, batch) for epoch, batches in enumerate(columns["x"]) for batch in batches]
            tokens = _ELEMENT.finditer(text, text.index(f'"{name}"', opening.end()) + len(name) + 2)
            for value, (epoch, batch), token in zip(values, places, tokens, strict=False):
                if value is not None:
                    recording.add(position(token.start()), name, float(value), float(batch), float(epoch))
    return recording
