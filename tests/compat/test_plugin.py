"""The plugin in site/, written against the release, still reads the same."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

# Plugins are found once per process, so one new process reads all logs.
PROGRAM = """
import json, pathlib, logdoctor
results = {}
for path in pathlib.Path().glob("*.log"):
    report = logdoctor.diagnose(path)
    results[path.stem] = report.to_dict() | {"rows": json.loads(report.to_frame().to_json(orient="records"))}
print(json.dumps(results))
"""
TRAINING = "@train 1 2.5\n@train 2 2.25\n@train 3 2.125\n"
NAN = "@train 4 nan\n@train 5 nan\n"

# Each log, and its readings as (step, name, role, value).
READINGS = {
    "cleaned": (
        "[rank0]: \x1b[32m@train\x1b[0m   1\t2.5 @train 2 2.25\n",
        [(1, "cost", "loss", 2.5), (2, "cost", "loss", 2.25)],
    ),
    "counters": ("@counted 3 2 5 4 10 14 50 77 2.5\n", [(14, "cost", "loss", 2.5)]),
    "default-role": ("@guessed 1 0.5 2.5\n", [(1, "lr", "lr", 0.5), (1, "wobble", "loss", 2.5)]),
    "validation": ("@held 1 2.5\n", [(1, "loss", "val_loss", 2.5)]),
    "summary": ("@train 1 2.5\n@recap 1 2.75\n", [(1, "cost", "loss", 2.5)]),
    "summary-alone": ("@recap 1 2.75\n", [(1, "cost", "loss", 2.75)]),
    "pairs-after": ("@after 1 loss: 2.5\n", [(1, "loss", "loss", 2.5)]),
    "pairs-before": ("loss: 2.5: @before 1\n", [(1, "loss", "loss", 2.5)]),
    "pairs-field": ("@pairs 1 (loss: 2.5, lr=0.5)\n", [(1, "loss", "loss", 2.5), (1, "lr", "lr", 0.5)]),
    "priority": ("@train 1 2.5\n@train 2 99 for show\n", [(1, "cost", "loss", 2.5)]),
    "cells": (
        "@cells 0 9.5 9.5\n@cells 1 2.5 0.5\n@cells 2 2.25 -1\n",
        [(1, "loss", "loss", 2.5), (1, "spare", "grad_norm", 0.5), (2, "loss", "loss", 2.25)],
    ),
    "redrawn": (
        "@odd 2 5 10 9.5\n@even 2 5 10 2.5\n@odd 3 5 10 2.25\n",
        [(15, "cost", "loss", 2.5), (25, "cost", "loss", 2.25)],
    ),
    "another-parsers-table": ("@reached 7\n@borrow 2.5\n", [(7, "cost", "loss", 2.5)]),
    "table-not-asked-for": ("@unasked 1 2.5\n", [(1, "cost", "loss", 2.5)]),
}
LOGS = {name: log for name, (log, _) in READINGS.items()} | {
    "joins": "@tick 10\n@score ab 2.5 7\n@tick 20\n@score abc 2.5\n@tick 30\n",
    "masked": "@masked 1 2.5\n@masked 2 2.25\n@masked 3 -1\n@masked 4 -1\n",
    "placeholder": "".join(f"@masked {step} {9999 if step > 30 else 1 + 2 / step}\n" for step in range(1, 50)),
    "overflow": "@skip 1 0 4096 2048\n@quiet 2 1 1024\n@train 3 2.5\n",
    "nan": f"@width half\n@train 0 2.75\n@saved out/a 0 0\n{TRAINING}".replace("@train 3", "@saved out/b 2 1\n@train 3")
    + NAN,
    "guard": TRAINING + "@guard 4 slope\n",
    "dropped": TRAINING + "@dropped 4\n@train 5 2.0\n@done\n",
    "dropped-setting": "@width odd\n" + TRAINING + "@reached 9\n",
    "resumed": f"@boot\n{TRAINING}@shot SIGTERM\n@boot\n@resume out/b 2\n@train 2 2.25\n@train 3 2.125\n"
    "@train 4 2.0\n@done\n",
    "evicted": TRAINING + "@evicted 2 node7 goodbye\n",
    "child": TRAINING + "@child -9\n",
    "crammed": TRAINING + "@trace\n@frame fit.py 12 fit\n@error CrammedError full\n",
    "shelf": TRAINING + "@trace\n@frame fit.py 12 fit\n@error CrammedError shelf\n",
    "sour": TRAINING + "@trace\n@frame taste.py 12 check\n@error SourError ugh\n",
    "sour-elsewhere": TRAINING + "@trace\n@frame fit.py 12 fit\n@error SourError ugh\n",
    "faulty": TRAINING + "@faulty\n",
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logs")
    for name, log in LOGS.items():
        (folder / f"{name}.log").write_text(log, encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent / "site")}
    return json.loads(subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=folder, env=environment))


def columns(report, *names):
    return [tuple(row[name] for name in names) for row in report["rows"]]


def advice(report):
    return {step["id"]: step["text"] for finding in report["findings"] for step in finding["advice"]}


@pytest.mark.parametrize("name", READINGS)
def test_readings(reports, name):
    assert sorted(columns(reports[name], "step", "name", "role", "value")) == READINGS[name][1]


def test_counters(reports):
    assert columns(reports["counters"], "rank", "epoch") == [(3, 2)]
    assert reports["counters"]["attempts"][0]["total_steps"] == 50
    assert reports["counters"]["formats"] == ["frozen"]
    assert reports["dropped-setting"]["attempts"][0]["last_step"] == 9


def test_what_rows_tell_interpret(reports):
    found = {10: {}, 20: {}}
    for step, name, value in columns(reports["joins"], "step", "name", "value"):
        found[step][name] = value
    both = {"cost": 2.5, "fields": 2, "matches": 2}
    assert found == {
        10: both | {"upcoming": 20, "place": 2, "letters": 2, "changed": 1, "flagged": 1},
        20: both | {"upcoming": 30, "place": 4, "letters": 3, "changed": 0, "flagged": 0},
    }


def test_a_hidden_nan_counts_and_a_placeholder_does_not(reports):
    assert (reports["masked"]["first_nan"]["step"], reports["masked"]["rows"][-1]["value"]) == (3, -1)
    assert reports["placeholder"]["verdict"] == "healthy"


def test_an_overflow_gives_a_reading_unless_told_not_to(reports):
    assert columns(reports["overflow"], "step", "role", "value") == [(1, "loss_scale", 2048), (3, "loss", 2.5)]


def test_checkpoints_settings_and_options(reports):
    report = reports["nan"]
    assert report["last_good_checkpoint"].items() >= {"path": "out/b", "step": 2, "epoch": 1}.items()
    assert report["settings"]["precision"] == "fp16"
    assert "precision" not in reports["dropped-setting"]["settings"]
    assert "--my-resume" in advice(report)["resume-from-checkpoint"]
    assert "--my-bf16" in advice(report)["leave-fp16"]
    assert "--my-trace-nan" in advice(report)["find-operation"]
    assert "--my-batch" in advice(reports["crammed"])["smaller-batch"]


@pytest.mark.parametrize(
    ("name", "verdict", "root_cause"),
    [
        ("guard", "failed", "first-nan"),
        ("dropped", "healthy", None),
        ("evicted", "failed", "killed"),
        ("child", "failed", "killed"),
        ("crammed", "failed", "out-of-memory"),
        ("shelf", "failed", "crash"),
        ("sour", "failed", "first-nan"),
        ("sour-elsewhere", "failed", "crash"),
        ("faulty", "unknown", None),
    ],
)
def test_messages_and_known_errors(reports, name, verdict, root_cause):
    assert (reports[name]["verdict"], reports[name]["root_cause"]) == (verdict, root_cause)


def test_the_fields_of_messages(reports):
    assert reports["guard"]["first_nan"].items() >= {"step": 4, "metric": "slope"}.items()
    assert reports["evicted"]["ending"].items() >= {"kind": "killed", "rank": 2, "host": "node7"}.items()
    assert reports["shelf"]["ending"].items() >= {"exception": "CrammedError", "message": "shelf"}.items()
    assert "The shelf is full." in str(reports["shelf"]["findings"])
    assert advice(reports["shelf"])["fix-error"] == "Clear the shelf."
    assert all(part in advice(reports["sour-elsewhere"])["fix-error"] for part in ("fit.py", "12"))


def test_a_start_begins_an_attempt(reports):
    attempts = [(attempt["resumed_from"], attempt["ending"]) for attempt in reports["resumed"]["attempts"]]
    assert attempts == [(None, "killed"), ("out/b", "finished")]


def test_only_the_parser_that_raised_is_named(reports):
    assert [name for name, report in reports.items() if report["errors"]] == ["faulty"]
    assert "frozen-faulty" in reports["faulty"]["errors"][0]
