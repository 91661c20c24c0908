"""The JSON report keeps its keys, their types, and the ids of rules and advice."""

import json
from pathlib import Path

import pytest

import logdoctor
from compat.logs import CASES, FALLING, NAN, TRAINING, steps, traceback

# `a.b` is a key of the object `a`, `a[]` an item of the list `a`, and `a.*` any value of `a`.
RELEASE = json.loads((Path(__file__).parent / "frozen" / "report.json").read_text(encoding="utf-8"))
TYPES = {
    "null": [type(None)],
    "boolean": [bool],
    "integer": [int],
    "number": [int, float],
    "string": [str],
    "list": [list],
    "object": [dict],
}
CHOICES = {
    "schema_version": {1},
    "verdict": {"failed", "degraded", "healthy", "unknown"},
    "ending.kind": {"finished", "exception", "killed", "open"},
    "findings[].severity": {"error", "warning", "info"},
}
LOGS_FOR_OTHER_KEYS = {
    "resumed, timed and dead": "Resuming from checkpoint out/step_100.pt\n"
    + "epoch 1 step 100/900 loss 1.5 step_time 2.0\nSaving checkpoint to out/epoch_1.pt\n"
    + steps([1.4, 1.3, *[NAN] * 20], first=101, step_time=[2.0] * 22),
    "one rank's crash": TRAINING
    + "".join(f"node7: [rank1]: {line}\n" for line in traceback("KeyError: 3").splitlines()),
    "a chain": steps([*FALLING, 9, 80, 900, 2e4, NAN], grad_norm=[1] * 100 + [300, 9e3, 1e6, 1e9, NAN]),
    "finished": TRAINING + "Training finished.\n",
    "nothing known": "hello\n",
}


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    path = tmp_path_factory.mktemp("logs") / "train.log"
    reports = {}
    for name, log in ({name: case.log for name, case in CASES.items()} | LOGS_FOR_OTHER_KEYS).items():
        path.write_text(log, encoding="utf-8")
        reports[name] = logdoctor.diagnose(path).to_dict()
    return reports


def values_at(value, path):
    """Returns every value that the path leads to, and raises KeyError if an object on the way lacks its key."""
    values = [value]
    for key in path.replace("[]", ".[]").split("."):
        parents = [each for each in values if each is not None]
        if key == "[]":
            values = [item for parent in parents for item in parent]
        elif key == "*":
            values = [item for parent in parents for item in parent.values()]
        else:
            values = [parent[key] for parent in parents]
    return values


# Only a fault or a cut input fills these two lists; test_plugin.py sees an error.
@pytest.mark.parametrize("path", [path for path in RELEASE if path not in ("notes[]", "errors[]")])
def test_each_key_keeps_its_type(reports, path):
    found = {type(value) for report in reports.values() for value in values_at(report, path)}
    assert found - {type(None)}
    assert found <= {kind for name in RELEASE[path].split(" or ") for kind in TYPES[name]}


@pytest.mark.parametrize("path", CHOICES)
def test_a_closed_choice_gains_no_value(reports, path):
    assert {value for report in reports.values() for value in values_at(report, path)} <= CHOICES[path]


def test_every_report_is_strict_json(reports):
    assert json.loads(json.dumps(reports, allow_nan=False)) == reports


@pytest.mark.parametrize("name", CASES)
def test_each_rule_and_advice_keeps_its_id(reports, name):
    findings = [finding for finding in reports[name]["findings"] if finding["rule"] == CASES[name].rule]
    assert CASES[name].advice <= {step["id"] for finding in findings for step in finding["advice"]}


def test_the_logs_cover_all_ids_of_the_release():
    assert len({case.rule for case in CASES.values()}) == 14
    assert len({advice for case in CASES.values() for advice in case.advice}) == 46
