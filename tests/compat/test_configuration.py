"""A logdoctor.toml of version 1 keeps working, with every key and threshold."""

import re
import shutil
import tomllib
from pathlib import Path

import pytest

import logdoctor
from compat.logs import CASES

CONFIG = Path(__file__).parent / "frozen" / "logdoctor.toml"
RULES = tomllib.loads(CONFIG.read_text(encoding="utf-8"))["rules"]
LOG = """\
T10 of 40 by alice >> J=2.5 G=0.5 S=1024 R=0.001 D=0.25 P=64 X=7
held out at 10 ~ 2.75
round 1/2 part 15/20 on 0 gave 1.5
smoothed 30 ~ 1.25
step 40 elbo: 1.125 aux_loss: 9
"""


def readings(report):
    return report.to_frame()[["line", "step", "name", "role", "value"]].to_numpy().tolist()


@pytest.fixture
def diagnose(tmp_path):
    def call(log, toml):
        (tmp_path / "train.log").write_text(log, encoding="utf-8")
        (tmp_path / "own.toml").write_text(toml, encoding="utf-8")
        return logdoctor.diagnose(tmp_path / "train.log", config=tmp_path / "own.toml")

    return call


def test_every_key_is_read(diagnose):
    assert sum(len(table.keys() - {"enabled"}) for table in RULES.values() if isinstance(table, dict)) == 30
    report = diagnose(LOG, CONFIG.read_text(encoding="utf-8"))
    assert {"ours", "custom"} <= set(report.to_dict()["formats"])
    assert sorted(readings(report)) == [
        [1, 10, "D", "step_time", 0.25],
        [1, 10, "G", "grad_norm", 0.5],
        [1, 10, "J", "loss", 2.5],
        [1, 10, "P", "throughput", 64],
        [1, 10, "R", "lr", 0.001],
        [1, 10, "S", "loss_scale", 1024],
        [1, 10, "X", "other", 7],
        [2, 10, "held_loss", "val_loss", 2.75],
        [3, 15, "part_loss", "loss", 1.5],
        [4, 30, "smooth", "val_loss", 1.25],
        [5, 40, "aux_loss", "other", 9],
        [5, 40, "elbo", "loss", 1.125],
    ]


@pytest.mark.parametrize("name", ["logdoctor.toml", "pyproject.toml"])
def test_the_nearest_file_is_found(tmp_path, monkeypatch, name):
    shutil.copy(CONFIG, tmp_path / name)
    if name == "pyproject.toml":
        tables = re.sub(r"(?m)^(\[+)", r"\1tool.logdoctor.", CONFIG.read_text(encoding="utf-8"))
        (tmp_path / name).write_text(f"[tool.logdoctor]\n{tables}", encoding="utf-8")
    (tmp_path / "deep").mkdir()
    monkeypatch.chdir(tmp_path / "deep")
    Path("train.log").write_text(LOG)
    assert "ours" in logdoctor.diagnose("train.log").to_dict()["formats"]


def rules_fired(report):
    return {finding["rule"] for finding in report.to_dict()["findings"] if finding["severity"] != "info"}


@pytest.mark.parametrize("switch", ["[rules]\n{rule} = false", "[rules.{rule}]\nenabled = false"])
@pytest.mark.parametrize("rule", RULES)
def test_each_rule_can_be_turned_off(diagnose, rule, switch):
    log = next(case.log for case in CASES.values() if case.rule == rule)
    assert rule not in rules_fired(diagnose(log, switch.format(rule=rule)))


@pytest.mark.parametrize(
    ("case", "thresholds"),
    [
        ("a norm that stays huge", "factor = 1e6"),
        ("an absurd first norm", "absurd = 1e20"),
        ("a spike", "factor = 1e6\nstretch_factor = 1e6\nprogress_lost = 1e6"),
        ("validation that turns up", "rise = 5"),
        ("validation that turns up", "evaluations = 50"),
        ("a flat loss", "flat_readings = 1000"),
        ("slower steps", "factor = 10"),
        ("slower steps", "seconds_lost = 1e6"),
    ],
)
def test_raised_thresholds_silence_their_rule(diagnose, case, thresholds):
    rule = CASES[case].rule
    assert rule not in rules_fired(diagnose(CASES[case].log, f"[rules.{rule}]\n{thresholds}"))
