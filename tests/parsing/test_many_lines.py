"""Lines that are read many at a time give what they give one by one."""

import io
import random

import pytest

from logdoctor.ingest.text import LogText
from logdoctor.model.position import position_at
from logdoctor.parsing.metricfiles import jsonlines

KINDS = [
    '{"step": #, "loss": #, "top5": #, "note": "a 1 \\" 2"}',
    '{"step": #, "train": {"loss": [#], "sizes": [#, #]}, "config": {"lr": #}, "lr": "0.1"}',
    '{"epoch": #, "loss": NaN, "grad_norm": #, "rank": RANK, "mode": "val", "max_steps": 9RANK}',
    '{"step": #, "key": "loss", "value": #, "value": #},',
    '{"step": #, "a - loss": #, "b - loss": #}',
]


def read(data):
    recording = jsonlines.read_json_lines(data, "log.jsonl")
    return repr((recording.series, recording.other_lines, recording.notes, recording.total, recording.records))


@pytest.mark.parametrize("kind", KINDS)
def test_json_lines_that_are_alike(kind, monkeypatch):
    rng = random.Random(0)

    def number():
        return rng.choice(["null", "01", "-Infinity"] if rng.random() < 0.01 else ["0", "17", "-2.5", "3.25e-07"])

    lines = [kind.replace("RANK", str(index // 70)) for index in range(300)]
    data = "".join(number() if char == "#" else char for char in "\n".join(lines)).encode()
    at_once = read(data)
    monkeypatch.setattr(jsonlines, "lines_like", lambda *_: None)
    assert at_once == read(data)


@pytest.mark.parametrize("line", [1, 128, 129, 130, 257, 384])
def test_an_index_of_lines_changes_no_quote(line):
    data = b"".join(b"row %d\r\n" % number for number in range(1, 385))
    indexed, position = LogText.of_lines(data), position_at(line)
    assert indexed.quote(position) == f"row {line}"
    assert indexed.context(position, 3) == LogText(io.BytesIO(data)).context(position, 3)
