"""Every call that the release's Python API accepted is still accepted, and means the same."""

import importlib
import json
import math
import re
from pathlib import Path
from typing import NamedTuple

import pytest

import logdoctor
from compat.signatures import REQUIRED, describe
from logdoctor.plugin import NUMBER, Role, role_of

RELEASE = json.loads((Path(__file__).parent / "frozen" / "api.json").read_text(encoding="utf-8"))
TOKEN = "hf_" + "aB3" * 11


class Argument(NamedTuple):
    name: str
    kind: str
    default: str


def assert_accepts_the_same_calls(released, current):
    old, new = ([Argument(*text.split(" ", 2)) for text in texts] for texts in (released, current))
    positional = [argument for argument in old if argument.kind in ("positional_or_keyword", "var_positional")]
    assert new[: len(positional)] == positional
    assert set(old) <= set(new)
    added = set(new) - set(old)
    assert [each.name for each in added if each.default == REQUIRED and not each.kind.startswith("var_")] == []


@pytest.mark.parametrize("dotted_name", RELEASE)
def test_each_name_keeps_its_arguments_fields_methods_and_members(dotted_name):
    module_name, _, name = dotted_name.rpartition(".")
    module = importlib.import_module(module_name)
    assert name in module.__all__
    old, new = RELEASE[dotted_name], describe(getattr(module, name))
    assert new["is"] == old["is"]
    assert old.get("members", {}).items() <= new.get("members", {}).items()
    assert {*old.get("fields", ()), *old.get("properties", ())} <= {*new.get("fields", ()), *new.get("properties", ())}
    assert_accepts_the_same_calls(old.get("arguments", ()), new.get("arguments", ()))
    for method, arguments in old.get("methods", {}).items():
        assert_accepts_the_same_calls(arguments, new["methods"][method])


def test_a_run_is_given_as_text_paths_a_list_or_a_folder(tmp_path):
    out, err = tmp_path / "job.out", tmp_path / "job.err"
    out.write_text("step 1 loss 2.5\nstep 2 loss 2.25\n")
    err.write_text("Traceback (most recent call last):\nKeyError: 'label'\n")
    for logs in [(str(out), str(err)), (out, err), ([out, err],), (tmp_path,)]:
        report = logdoctor.diagnose(*logs)
        assert isinstance(report, logdoctor.Report)
        assert (set(report.to_dict()["sources"]), report.to_dict()["root_cause"]) == ({str(out), str(err)}, "crash")


@pytest.mark.parametrize("names", [[], ["missing.log"], ["empty.log"]])
def test_bad_input_raises_input_error(tmp_path, names):
    (tmp_path / "empty.log").touch()
    with pytest.raises(logdoctor.InputError):
        logdoctor.diagnose(*(tmp_path / name for name in names))


def test_credentials_are_masked_unless_redact_is_false(tmp_path):
    log = tmp_path / "train.log"
    log.write_text(f"step 1 loss 1.5\nValueError: bad token {TOKEN}\n")
    assert TOKEN not in str(logdoctor.diagnose(log).to_dict())
    assert TOKEN in str(logdoctor.diagnose(log, redact=False).to_dict())


def test_changing_the_dictionary_leaves_the_report_alone(tmp_path):
    (tmp_path / "train.log").write_text("step 1 loss 1.5\nstep 2 loss nan\n")
    report = logdoctor.diagnose(tmp_path / "train.log")
    report.to_dict()["findings"].clear()
    assert report.to_dict()["findings"]


@pytest.mark.parametrize("text", ["5e-324", "-4.25", "100.", ".5", "+3E+05", "-nan", "INF", "Infinity", "nan.0"])
def test_number_matches_what_trainers_print(text):
    assert re.fullmatch(NUMBER, text)


def test_role_of_knows_the_usual_names():
    names = ["loss", "val_loss", "grad_norm", "loss_scale", "lr", "step_time", "tokens/s", "accuracy"]
    roles = ["loss", "val_loss", "grad_norm", "loss_scale", "lr", "step_time", "throughput", "other"]
    assert [role_of(name) for name in names] == [Role(role) for role in roles]


def test_the_frame_keeps_its_first_columns_and_their_types(tmp_path):
    log = tmp_path / "train.log"
    log.write_text("hello\n[rank0]: epoch 1 step 10 loss 1.5\n[rank0]: epoch 1 step 20 loss nan\n")
    (tmp_path / "prose.log").write_text("hello\n")
    types = {
        "source": "object",
        "line": "int64",
        "attempt": "int64",
        "rank": "Int64",
        "step": "Int64",
        "epoch": "float64",
        "name": "object",
        "role": "object",
        "value": "float64",
    }
    frame, empty = (logdoctor.diagnose(path).to_frame().iloc[:, : len(types)] for path in (log, tmp_path / "prose.log"))
    for each in (frame, empty):
        assert list(each.dtypes.astype(str).items()) == list(types.items())
    assert frame.iloc[0].tolist() == [str(log), 2, 1, 0, 10, 1.0, "loss", "loss", 1.5]
    assert math.isnan(frame["value"][1])
    assert empty.empty
