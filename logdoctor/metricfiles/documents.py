"""JSON documents: the Trainer's `trainer_state.json`, and the `nvlog.json` of NVIDIA's 2019 examples."""

import json
import math
import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from logdoctor.errors import InputError
from logdoctor.ingest.containers import load_json
from logdoctor.metricfiles.recording import Recording
from logdoctor.position import position_at

_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"')
_HISTORY = re.compile(r'"log_history"\s*:\s*\[')
_ENTRY = re.compile(r"\{[^{}]*\}")
_ELEMENT = re.compile(r"-?\d[\d.eE+-]*|NaN|-?Infinity|null")


def is_document(head: bytes) -> bool:
    is_nvlog = bool(re.match(rb'\s*\{\s*"run"\s*:\s*\{\s*\n', head))
    return bool(_OPENING.match(head)) and (b'"log_history"' in head or is_nvlog)


def read_document(data: bytes, name: str) -> Recording:
    # Latin-1 keeps offsets equal to byte offsets.
    text = data.decode("latin-1")
    breaks = [-1, *(found.start() for found in re.finditer("\n", text))]

    def position(offset: int) -> int:
        line = bisect_left(breaks, offset)
        return position_at(line, offset - breaks[line - 1] - 1)

    if history := _HISTORY.search(text):
        return _trainer_state(text, history.end(), position)
    try:
        return _nvlog(text, load_json(text, name), position)
    except (KeyError, TypeError, AttributeError, ValueError):
        raise InputError(f"{name}: a JSON document, but not one of metrics") from None


def _trainer_state(text: str, start: int, position: Callable[[int], int]) -> Recording:
    """Entry by entry, so that a file cut in mid-write still gives what it holds."""
    recording = Recording("trainer_state.json")
    recording.summaries.add("train_loss")
    finished = False
    for found in _ENTRY.finditer(text, start):
        if text[start : found.start()].strip(", \t\r\n"):
            break
        start = found.end()
        try:
            entry = json.loads(found.group())
        except (ValueError, RecursionError):
            break
        numbers = {key: _to_float(value) for key, value in entry.items() if type(value) in (int, float)}
        step, epoch = numbers.pop("step", math.nan), numbers.pop("epoch", math.nan)
        for key, value in numbers.items():
            recording.add(position(max(text.find(f'"{key}"', *found.span()), found.start())), key, value, step, epoch)
        finished = "train_runtime" in entry and "loss" not in entry
    if not text[start:].lstrip().startswith("]"):
        recording.notes.append("The history is cut short or damaged. It was read up to there.")
    if finished:
        recording.finish()
    return recording


def _to_float(number: float) -> float:
    return float(str(number))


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
