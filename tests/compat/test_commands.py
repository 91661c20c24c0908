"""Every command, flag, exit code and column of the release's command line."""

import csv
import io
import json
import os
import runpy
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import logdoctor
from compat.logs import CASES, NAN, TRAINING, steps

TOKEN = "hf_" + "aB3" * 11
FILES = {
    "failed.log": CASES["a sudden NaN"].log + steps([NAN] * 100, first=43),
    "degraded.log": CASES["a spike"].log,
    "healthy.log": TRAINING,
    "unknown.log": "hello\nworld\n",
    "empty.log": "",
    "secret.log": f"step 1 loss 1.5\nValueError: bad token {TOKEN}\n",
    "own.log": "T1 >> J=2.5\nT2 >> J=nan\n",
    "own.toml": "[[format]]\nname = 'ours'\nline = 'T{step} >> J={loss}'\n",
}
READING_COLUMNS = ["source", "line", "attempt", "rank", "step", "epoch", "name", "role", "value"]
SCAN_COLUMNS = ["source", "verdict", "root_cause", "onset_step", "exception", "last_good_checkpoint", "headline"]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a POSIX shell and signals")


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _in_a_folder_of_logs(tmp_path, monkeypatch):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(monkeypatch, capfd):
    """Returns a function that runs a command in this process, which is quicker than starting one."""

    def call(command):
        monkeypatch.setattr(sys, "argv", ["logdoctor", *command.split()])
        try:
            runpy.run_module("logdoctor", run_name="__main__")
        except SystemExit as leaving:
            return Result(leaving.code or 0, *capfd.readouterr())
        return Result(0, *capfd.readouterr())

    return call


def start(*arguments):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-m", "logdoctor", *arguments], encoding="utf-8", **pipes)


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("diagnose healthy.log", 0),
        ("diagnose degraded.log", 0),
        ("diagnose failed.log", 1),
        ("diagnose unknown.log", 3),
        ("diagnose degraded.log --fail-on degraded", 1),
        ("diagnose degraded.log --fail-on failed", 0),
        ("diagnose failed.log --fail-on never", 0),
        ("diagnose unknown.log --fail-on never", 3),
        ("diagnose own.log --config own.toml", 1),
        ("diagnose", 2),
        ("diagnose missing.log", 2),
        ("diagnose empty.log", 2),
        ("diagnose healthy.log --format nonsense", 2),
        ("diagnose healthy.log --config missing.toml", 2),
        ("diagnose healthy.log --html healthy.log", 2),
        ("export failed.log --no-redact", 0),
        ("export own.log --config own.toml", 0),
        ("export unknown.log", 3),
        ("export missing.log", 2),
        ("scan healthy.log degraded.log unknown.log missing.log --jobs 1", 0),
        ("scan healthy.log failed.log --jobs 1 --format text", 1),
        ("scan degraded.log --jobs 1 --fail-on degraded", 1),
        ("scan failed.log --jobs 1 --fail-on never", 0),
        ("scan own.log --jobs 1 --config own.toml", 1),
        ("scan unknown.log --jobs 1", 3),
        ("scan missing.log --jobs 1", 2),
        ("scan healthy.log --jobs 1 --max-size 0.000000001", 2),
        ("formats failed.log --no-redact", 0),
        ("formats missing.log", 2),
        ("rules nonsense", 2),
        ("nonsense", 2),
    ],
)
def test_exit_codes(run, command, code):
    assert run(command).code == code


def test_an_internal_error_exits_with_4_or_shows_its_traceback(run, monkeypatch):
    monkeypatch.setattr(json.JSONEncoder, "iterencode", lambda *_, **__: 1 / 0)
    monkeypatch.delenv("LOGDOCTOR_DEBUG", raising=False)
    assert run("diagnose healthy.log --format json").code == 4
    monkeypatch.setenv("LOGDOCTOR_DEBUG", "1")
    with pytest.raises(ZeroDivisionError):
        run("diagnose healthy.log --format json")


@pytest.mark.parametrize(
    ("command", "flags"),
    [
        ("", "--version diagnose watch scan export formats rules"),
        ("diagnose", "--format --html --plot --no-redact --fail-on --config"),
        ("watch", "--interval --exit-on-failure --on-failure --html --no-redact --config"),
        ("scan", "--format --html --jobs --scheduler --max-size --no-redact --fail-on --config"),
        ("export", "--format --no-redact --config"),
        ("formats", "--no-redact --config"),
    ],
)
def test_help_lists_every_flag(run, command, flags):
    assert set(flags.split()) <= set(run(f"{command} --help").out.split())


def test_version(run):
    assert run("--version") == (0, f"logdoctor {logdoctor.__version__}\n", "")


def test_json_is_what_the_python_api_gives(run):
    assert json.loads(run("diagnose failed.log --format json").out) == logdoctor.diagnose("failed.log").to_dict()


def test_text_is_the_default_format(run):
    assert run("diagnose failed.log") == run("diagnose failed.log --format text")


@pytest.mark.parametrize(
    "command",
    [
        "diagnose secret.log --format text",
        "diagnose secret.log --format markdown",
        "diagnose secret.log --format json",
        "scan secret.log --jobs 1 --format json",
    ],
)
def test_no_redact_keeps_credentials(run, command):
    assert TOKEN[:12] not in run(command).out
    assert TOKEN[:12] in run(f"{command} --no-redact").out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "written", "mark"),
    [
        ("diagnose failed.log --html report.html", "report.html", b"<html"),
        ("diagnose failed.log --plot chart.png", "chart.png", b"\x89PNG"),
        ("diagnose failed.log --plot chart.svg", "chart.svg", b"<svg"),
        ("scan failed.log --jobs 1 --html sweep", "sweep/index.html", b"<html"),
    ],
)
def test_files_are_written(run, command, written, mark):
    assert run(command).code == 1
    assert mark in Path(written).read_bytes()


@pytest.mark.parametrize("flag", ["", "--format csv"])
def test_export_as_csv(run, flag):
    rows = csv.reader(io.StringIO(run(f"export own.log --config own.toml {flag}").out))
    assert [row[: len(READING_COLUMNS)] for row in rows] == [
        READING_COLUMNS,
        ["own.log", "1", "1", "", "1", "", "loss", "loss", "2.5"],
        ["own.log", "2", "1", "", "2", "", "loss", "loss", "nan"],
    ]


def test_export_as_json_lines(run):
    rows = map(json.loads, run("export own.log --config own.toml --format jsonl").out.splitlines())
    assert [json.dumps([row[column] for column in READING_COLUMNS]) for row in rows] == [
        '["own.log", 1, 1, null, 1, null, "loss", "loss", 2.5]',
        '["own.log", 2, 1, null, 2, null, "loss", "loss", "nan"]',
    ]


def test_scan_as_json(run):
    printed = json.loads(run("scan healthy.log failed.log empty.log --jobs 1 --format json").out)
    assert printed["schema_version"] == 1
    assert printed["runs"] == [logdoctor.diagnose(name).to_dict() for name in ("failed.log", "healthy.log")]
    assert [(error["source"], type(error["message"])) for error in printed["errors"]] == [("empty.log", str)]


def test_scan_as_csv(run):
    header, failed, empty = csv.reader(io.StringIO(run("scan failed.log empty.log --jobs 1 --format csv").out))
    headline = logdoctor.diagnose("failed.log").to_dict()["headline"]
    assert header[: len(SCAN_COLUMNS)] == SCAN_COLUMNS
    assert failed[: len(SCAN_COLUMNS)] == ["failed.log", "failed", "first-nan", "40", "", "out/step_29.pt", headline]
    assert empty[:2] == ["empty.log", "error"]


def test_formats_lists_the_users_own(run):
    assert {"ours", "megatron"} <= set(run("formats --config own.toml").out.split())


@pytest.mark.parametrize("rule", sorted({case.rule for case in CASES.values()}))
def test_each_rule_is_listed_and_has_a_page(run, rule):
    assert rule in run("rules").out.split()
    assert "When it is wrong" in run(f"rules {rule}").out


@pytest.mark.slow
@posix_only
def test_watch_follows_a_file_until_it_fails():
    flags = ["--interval", "0.05", "--exit-on-failure", "--on-failure", "cat > report.json", "--html", "report.html"]
    with start("watch", "failed.log", *flags, "--no-redact", "--config", "own.toml") as process:
        process.communicate(timeout=120)
    assert process.returncode == 1
    assert json.loads(Path("report.json").read_bytes())["root_cause"] == "first-nan"
    assert b"<html" in Path("report.html").read_bytes()


@pytest.mark.slow
def test_watch_passes_a_pipe_through():
    with start("watch", "-") as process:
        copied, _ = process.communicate(TRAINING, timeout=120)
    assert (process.returncode, copied) == (0, TRAINING)


@pytest.mark.slow
@posix_only
def test_ctrl_c_while_reading_stdin_exits_with_130():
    with start("diagnose", "-") as process:
        # A write larger than the pipe returns only once the command is reading.
        process.stdin.write(TRAINING * 500)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=120)
    assert process.returncode == 130
