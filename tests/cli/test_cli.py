"""The commands, their exit codes, and their output on any terminal."""

import contextlib
import csv
import io
import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import pytest

import logdoctor
from logdoctor.rules import RULES
from support import COMMAND, SAMPLES, cli

FAILED, DEGRADED, HEALTHY = (SAMPLES / f"{name}.log" for name in ("loss-scale-collapse", "loss-spike", "healthy-fp16"))
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs a terminal and signals")


def on_a_terminal(*arguments, **environment):
    import pty

    reader, writer = pty.openpty()
    variables = {key: value for key, value in os.environ.items() if key != "NO_COLOR"} | {
        "TERM": "xterm",
        "COLUMNS": "80",
    }
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=writer, stderr=writer, env=variables | environment
    )
    os.close(writer)
    output = b""
    with contextlib.suppress(OSError):
        while data := os.read(reader, 65536):
            output += data
    process.wait()
    os.close(reader)
    return output


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ([FAILED], 1),
        ([DEGRADED], 0),
        ([HEALTHY], 0),
        ([DEGRADED, "--fail-on", "degraded"], 1),
        ([FAILED, "--fail-on", "never"], 0),
        ([], 2),
    ],
)
def test_exit_codes(arguments, code):
    assert cli("diagnose", *arguments).returncode == code


@pytest.mark.slow
def test_nothing_recognised_is_unknown_and_points_to_formats():
    result = cli("diagnose", "-", input=b"hello\nworld\n")
    assert result.returncode == 3
    assert b"logdoctor formats" in result.stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "cause"), [("missing.log", "no such file"), ("folder", "no log files"), ("a/b\n.log", "no such file")]
)
def test_bad_input_gets_one_line(tmp_path, name, cause):
    (tmp_path / "folder").mkdir()
    result = cli("diagnose", tmp_path / name, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr


@pytest.mark.slow
def test_different_runs_point_to_scan():
    result = cli("diagnose", DEGRADED, SAMPLES / "grad-explosion.log", text=True)
    assert result.returncode == 2
    assert "logdoctor scan" in result.stderr


@pytest.mark.slow
def test_an_internal_error_is_one_line():
    program = "import logdoctor.pipeline as a, logdoctor.cli as c; a.build_timeline = None; c.main()"
    result = subprocess.run([sys.executable, "-c", program, "diagnose", HEALTHY], capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (4, 1)


@pytest.mark.parametrize(("log", "verdict"), [(HEALTHY, "unknown"), (FAILED, "failed")])
def test_a_rule_that_raises_is_named_and_the_rest_goes_on(monkeypatch, log, verdict):
    monkeypatch.setitem(RULES, "slowdown", replace(RULES["slowdown"], check=lambda *_: 1 / 0))
    report = logdoctor.diagnose(log).to_dict()
    assert report["verdict"] == verdict
    assert report["errors"] == ["The rule slowdown raised ZeroDivisionError: division by zero"]


@pytest.mark.slow
def test_json_is_strict_and_equals_the_python_api():
    printed = json.loads(cli("diagnose", FAILED, "--format", "json").stdout, parse_constant=pytest.fail)
    assert printed == logdoctor.diagnose(FAILED).to_dict()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["loss-scale-collapse", "nan-masked-as-zero", "healthy-fp16"])
def test_the_text_report(name, snapshot):
    text = cli("diagnose", f"{name}.log", cwd=SAMPLES, env=os.environ | {"PYTHONIOENCODING": "utf-8"}).stdout.decode()
    assert max(map(len, text.splitlines())) <= 80
    assert text == snapshot


@pytest.mark.slow
@posix_only
def test_colour_only_on_a_terminal_that_wants_it():
    assert b"\x1b[" in on_a_terminal("diagnose", FAILED)
    assert b"\x1b" not in on_a_terminal("diagnose", FAILED, NO_COLOR="1")
    assert b"\x1b" not in cli("diagnose", FAILED).stdout


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["ascii", "cp1252", "cp437"])
def test_a_console_that_is_not_utf8(encoding):
    # By its bare name: a path is never wrapped, so the full one could be wider than any line.
    result = cli("diagnose", FAILED.name, cwd=SAMPLES, env=os.environ | {"PYTHONIOENCODING": encoding})
    assert (result.returncode, result.stderr) == (1, b"")
    assert b"?" not in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 80


@pytest.mark.slow
@posix_only
def test_log_text_is_never_markup_or_escapes(tmp_path):
    log = tmp_path / "[red]\x1b[2J.log"
    log.write_text("step 1 loss 1.5\nValueError: [/bold] [link=x]y \x1b]0;title\x07 \x1b[2J \x9b2J\n", encoding="utf-8")
    output = on_a_terminal("diagnose", log)
    assert b"[/bold] [link=x]y" in output
    assert not any(escape in output for escape in (b"\x1b[2J", b"\x1b]", "\x9b".encode()))


@pytest.mark.slow
@posix_only
def test_a_long_read_shows_progress_on_a_terminal(tmp_path):
    log = tmp_path / "long.log"
    log.write_bytes(b"some words that say nothing about training at all\n" * 700_000)
    assert b"Reading" in on_a_terminal("diagnose", log)
    assert cli("diagnose", log).stderr == b""


@pytest.mark.slow
@posix_only
def test_ctrl_c_ends_quietly():
    process = subprocess.Popen([*COMMAND, "diagnose", "-"], stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    # A write larger than the pipe returns only once the command is reading.
    process.stdin.write(b"step 1 loss 1.5\n" * 20_000)
    process.stdin.flush()
    time.sleep(0.2)
    process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=30)[1], process.returncode) == (b"", 130)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["export", "diagnose"])
def test_a_closed_pipe_ends_quietly(command):
    process = subprocess.Popen([*COMMAND, command, HEALTHY], stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.slow
def test_credentials_are_masked_unless_asked():
    token = "hf_" + "aB3" * 11
    log = f"step 1 loss 1.5\nValueError: bad token {token}\n".encode()
    for form in ("text", "json", "markdown"):
        assert token.encode() not in cli("diagnose", "-", "--format", form, input=log).stdout
    assert token.encode() in cli("diagnose", "-", "--format", "json", "--no-redact", input=log).stdout


@pytest.mark.slow
def test_outputs_are_written_and_inputs_never(tmp_path):
    log = tmp_path / "train.log"
    log.write_bytes(FAILED.read_bytes())
    os.link(log, tmp_path / "alias.html")
    for target in (log, tmp_path / "alias.html", tmp_path, tmp_path / "no" / "r.html"):
        assert cli("diagnose", log, "--html", target).returncode == 2
    assert cli("diagnose", tmp_path, "--html", log).returncode == 2
    assert log.read_bytes() == FAILED.read_bytes()
    assert cli("diagnose", log, "--html", tmp_path / "r.html", "--plot", tmp_path / "r.png").returncode == 1
    assert sorted(path.name for path in tmp_path.iterdir()) == ["alias.html", "r.html", "r.png", "train.log"]
    assert (tmp_path / "r.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.slow
def test_export_keeps_nan_apart_from_missing_and_defuses_formulas(tmp_path):
    (tmp_path / "=cmd.log").write_text("step 1 loss -1.5\nstep 2 loss nan\n")
    rows = list(csv.reader(io.StringIO(cli("export", "=cmd.log", cwd=tmp_path, text=True).stdout)))
    assert rows == [
        ["source", "line", "attempt", "rank", "step", "epoch", "name", "role", "value", "goal", "stands_for_nan"],
        ["'=cmd.log", "1", "1", "", "1", "", "loss", "loss", "-1.5", "min", "False"],
        ["'=cmd.log", "2", "1", "", "2", "", "loss", "loss", "nan", "min", "False"],
    ]
    last = json.loads(cli("export", "=cmd.log", "--format", "jsonl", cwd=tmp_path).stdout.splitlines()[-1])
    assert (last["step"], last["epoch"], last["value"]) == (2, None, "nan")


@pytest.mark.slow
def test_rules_formats_and_version():
    assert all(rule.encode() in cli("rules").stdout for rule in ("first-nan", "slowdown"))
    assert b"When it is wrong" in cli("rules", "loss-spike").stdout
    assert cli("rules", "nonsense").returncode == 2
    assert b"megatron" in cli("formats").stdout
    assert b"loss scaler 0" in cli("formats", FAILED).stdout
    assert cli("--version", text=True).stdout == f"logdoctor {logdoctor.__version__}\n"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nan-guard.log", "healthy-gan.log", "missing.log"])
def test_no_option_gives_what_the_default_options_give(name):
    plain, parsed = cli("diagnose", SAMPLES / name), cli("diagnose", SAMPLES / name, "--format", "text")
    assert (plain.returncode, plain.stdout, plain.stderr) == (parsed.returncode, parsed.stdout, parsed.stderr)
