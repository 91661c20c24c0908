"""Logs as containers, JSON loggers and cloud consoles give them back."""

import csv
import io
import json
from datetime import datetime, timedelta

import pytest

from support import diagnosis, gist, report_of, step_lines

LOSSES = [3 - step / 50 for step in range(40)] + [float("nan")] * 10
LINES = [line.rstrip("\n") for line in step_lines(LOSSES)]
WANTED = ("failed", "first-nan", 40)
STAMPED = [(datetime(2026, 3, 1, 10) + timedelta(seconds=index), line) for index, line in enumerate(LINES)]
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    main()\nKeyError: 3'


def as_csv(rows):
    out = io.StringIO()
    csv.writer(out).writerows(rows)
    return out.getvalue()


def as_json_lines(entries):
    return "".join(json.dumps(entry) + "\n" for entry in entries)


EXPORTS = {
    "cloudwatch csv": lambda rows: as_csv([("timestamp", "message"), *((int(t.timestamp()), s) for t, s in rows)]),
    "cloudwatch json": lambda rows: json.dumps(
        {"events": [{"timestamp": int(t.timestamp() * 1000), "message": s} for t, s in rows]}, indent=4
    ),
    "logs insights": lambda rows: json.dumps([{"@timestamp": str(t), "@message": s} for t, s in rows]),
    "cloud logging csv": lambda rows: as_csv(
        [("insertId", "jsonPayload.message", "textPayload", "timestamp"), *(("a1", "", s, t) for t, s in rows)]
    ),
    "cloud logging json": lambda rows: json.dumps([{"textPayload": s, "timestamp": str(t)} for t, s in rows], indent=2),
    "cloud logging payloads": lambda rows: json.dumps(
        [{"jsonPayload": {"message": s}, "timestamp": str(t)} for t, s in rows]
    ),
    "kaggle": lambda rows: json.dumps(
        [{"stream_name": "stdout", "time": t.timestamp(), "data": f"{s}\n"} for t, s in rows]
    ),
    "json logger": lambda rows: as_json_lines({"time": str(t), "level": "INFO", "message": s} for t, s in rows),
    "timestamps": lambda rows: "".join(f"{t:%FT%T}Z {s}\n" for t, s in rows),
}


@pytest.mark.parametrize("newest_first", [False, True])
@pytest.mark.parametrize("export", EXPORTS)
def test_an_export_gives_the_diagnosis_of_its_text(export, newest_first):
    report = diagnosis(EXPORTS[export](STAMPED[::-1] if newest_first else STAMPED))
    assert (gist(report), report["first_nan"]["line"]) == (WANTED, 41)
    assert any("newest first" in note for note in report["notes"]) == newest_first


def test_a_cut_export_gives_what_it_holds():
    report = diagnosis(EXPORTS["cloudwatch json"](STAMPED)[:-200])
    assert gist(report) == WANTED
    assert "cut short" in report["notes"][0]


def test_a_json_loggers_traceback_is_cited_on_its_line():
    entries = [{"level": "INFO", "msg": line} for line in LINES[:30]]
    ending = diagnosis(as_json_lines([*entries, {"level": "ERROR", "msg": "failed", "exc_info": TRACEBACK}]))["ending"]
    assert (ending["exception"], ending["line"]) == ("KeyError", 31)


def test_metrics_beside_a_message_are_not_lost():
    entries = [{"time": step, "message": "trained", "step": step, "loss": loss} for step, loss in enumerate(LOSSES)]
    assert gist(diagnosis(as_json_lines(entries))) == WANTED
    assert gist(diagnosis(as_csv([entries[0].keys(), *(entry.values() for entry in entries)]))) == WANTED


PIECES = [("stdout", "step 1 loss 0.5\n"), ("stdout", "step 2 loss 3.2e-"), ("stderr", "hello\n"), ("stdout", "01\n")]
CRI = "".join(
    f"2026-03-01T10:00:00Z {stream} {'F' if text.endswith(chr(10)) else 'P'} {text.strip()}\n"
    for stream, text in PIECES
)


@pytest.mark.parametrize(
    "log", [CRI, as_json_lines({"log": text, "stream": stream} for stream, text in PIECES)], ids=["cri", "docker"]
)
def test_partial_lines_are_joined_within_their_stream(log):
    assert report_of(log).to_frame()[["line", "value"]].values.tolist() == [[1, 0.5], [4, 0.32]]


def test_a_traceback_stays_whole_in_a_log_that_is_newest_first():
    rows = [*STAMPED[:30], (STAMPED[30][0], f"failed\n{TRACEBACK}")]
    by_entry = EXPORTS["timestamps"](rows[::-1])
    by_line = "".join(EXPORTS["timestamps"](rows).splitlines(keepends=True)[::-1])
    assert [diagnosis(log)["ending"]["exception"] for log in (by_entry, by_line)] == ["KeyError"] * 2


def test_steps_alone_can_show_the_order():
    report = diagnosis("\n".join(LINES[::-1]) + "\n")
    assert gist(report) == WANTED
    assert "taken to be newest first" in report["notes"][0]


def test_a_few_falling_steps_leave_the_order_open():
    report = report_of("\n".join(LINES[3::-1]) + "\n")
    assert report.to_frame()["step"].tolist() == [3, 2, 1, 0]
    assert "may be newest first" in report.to_dict()["notes"][0]


@pytest.mark.parametrize(
    "log",
    [
        "".join(f"sampling step {step}\n" for step in range(50, 0, -1)) + "\n".join(LINES),
        "".join(f"{line} | done by {time}\n" for line, (time, _) in zip(LINES, STAMPED[::-1], strict=True)),
        "".join(f"{time} host is up\n" for time, _ in STAMPED[3::-1]) + "\n".join(LINES),
    ],
    ids=["a sampler", "an estimate", "clocks that differ"],
)
def test_what_else_counts_down_does_not_turn_a_log(log):
    report = diagnosis(log + "\n")
    assert (gist(report), report["notes"]) == (WANTED, [])
