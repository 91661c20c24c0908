"""`watch`, driven by real writer processes."""

import json
import os
import signal
import subprocess
import sys
import time

import pytest

from logdoctor.watch.rhythm import Rhythm
from support import COMMAND, SAMPLES, cli, step_lines

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals and a POSIX shell")

NAN = float("nan")
WATCH = [*COMMAND, "watch", "--interval", "0.05"]
DEAD = SAMPLES / "loss-scale-collapse.log"
WRITER = """
import sys, time
data = open(sys.argv[1], "rb").read()
out = open(sys.argv[2], "ab", 0) if sys.argv[2:] else open(1, "wb", 0)
for start in range(0, len(data), 4099):
    out.write(data[start : start + 4099])
    time.sleep(0.01)
"""


@pytest.fixture
def spawn():
    processes = []

    def start(command, **options):
        processes.append(subprocess.Popen(list(map(str, command)), **options))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


def writer(*arguments):
    return [sys.executable, "-c", WRITER, *arguments]


def wait_for(path, text):
    deadline = time.monotonic() + 60
    while not (path.exists() and text in path.read_text(encoding="utf-8")):
        assert time.monotonic() < deadline, f"{text!r} never came"
        time.sleep(0.05)


def watch_into(spawn, output, *arguments):
    with output.open("wb") as file:
        return spawn([*WATCH, *arguments], stdout=file, cwd=output.parent)


@pytest.mark.slow
def test_a_file_that_appears_and_grows_ends_in_the_report_of_diagnose(tmp_path, spawn):
    output = tmp_path / "output"
    watcher = watch_into(spawn, output, "train.log", "--html", "live.html")
    wait_for(output, "waiting for train.log")
    spawn(writer(DEAD, tmp_path / "train.log"))
    assert watcher.wait(timeout=90) == 1
    expected = cli("diagnose", "train.log", "--html", "after.html", cwd=tmp_path).stdout
    assert output.read_bytes().endswith(expected)
    assert output.read_bytes().count(b": first-nan: ") == 1
    assert (tmp_path / "live.html").read_bytes() == (tmp_path / "after.html").read_bytes()


@pytest.mark.slow
def test_a_pipe_is_passed_through_and_the_command_runs_once(tmp_path, spawn):
    source = spawn(writer(DEAD), stdout=subprocess.PIPE)
    result = cli(*WATCH[3:], "-", "--on-failure", "cat >> fired.jsonl; echo noise", stdin=source.stdout, cwd=tmp_path)
    assert (result.stdout, result.returncode, source.wait()) == (DEAD.read_bytes(), 1, 0)
    (report,) = (tmp_path / "fired.jsonl").read_text().splitlines()
    assert json.loads(report)["verdict"] == "failed"
    assert b"FAILED" in result.stderr


@pytest.mark.slow
def test_exit_on_failure_does_not_wait_for_the_end(spawn):
    watcher = spawn(
        [*WATCH, "-", "--exit-on-failure"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    watcher.stdin.write(("FP16 Run: False\n" + "".join(step_lines([2, 1, NAN, NAN, NAN]))).encode())
    watcher.stdin.flush()
    assert watcher.wait(timeout=60) == 1


def breaking(module, name, error="RuntimeError"):
    return f"import {module} as module\ndef fail(*_, **__): raise {error}\nmodule.{name} = fail"


FAILURES = {
    "an option": ("", ["--no-such-flag"], 2),
    "the settings": ("", ["--config", "missing.toml"], 2),
    "the place of the page": ("", ["--html", "missing/live.html"], 2),
    "an import": ("import sys; sys.modules['numpy'] = None", [], 1),
    "the backlog": (breaking("tempfile", "SpooledTemporaryFile.write", "MemoryError"), [], 2),
    "no backlog": (breaking("tempfile", "SpooledTemporaryFile", "OSError"), [], 2),
    "decoding": (breaking("logdoctor.parsing.sources", "SourceReader.feed"), [], 4),
    "the timeline": (breaking("logdoctor.pipeline", "build_timeline"), [], 4),
    "memory": (breaking("logdoctor.pipeline", "build_timeline", "MemoryError"), [], 2),
    "the rules": (breaking("logdoctor.pipeline", "diagnose_timeline", "SystemExit(9)"), [], 9),
    "the report": (breaking("logdoctor.watch.watcher", "FinishedReport"), [], 4),
    "the view": (breaking("logdoctor.watch.view", "show"), [], 4),
    "the page": (breaking("logdoctor.watch.watcher", "write_atomically"), ["--html", "live.html"], 4),
    "the command": (breaking("logdoctor.watch.watcher", "run_command"), ["--on-failure", "true"], 4),
}


def pass_through(spawn, folder, prelude, arguments, **options):
    """Returns the exit code of `watch -`, once it is seen that the whole text got through."""
    source = spawn(writer(DEAD), stdout=subprocess.PIPE)
    program = f"{prelude}\nimport logdoctor.cli\nlogdoctor.cli.main()"
    command = [sys.executable, "-c", program, *WATCH[3:], "-", *arguments]
    watcher = spawn(command, stdin=source.stdout, stdout=subprocess.PIPE, cwd=folder, **options)
    source.stdout.close()
    assert (watcher.communicate(timeout=120)[0], source.wait()) == (DEAD.read_bytes(), 0)
    return watcher.returncode


@pytest.mark.slow
@pytest.mark.parametrize("stage", FAILURES)
def test_no_failure_stops_the_pass_through(tmp_path, spawn, stage):
    prelude, arguments, code = FAILURES[stage]
    assert pass_through(spawn, tmp_path, prelude, arguments, stderr=subprocess.DEVNULL) == code


@pytest.mark.slow
@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_the_alarm_works_without_stderr_or_a_temporary_folder(tmp_path, spawn):
    prelude = breaking("tempfile", "gettempdir", "FileNotFoundError")
    with open("/dev/full", "wb") as full:
        assert pass_through(spawn, tmp_path, prelude, ["--on-failure", "touch fired"], stderr=full) == 1
        pass_through(spawn, tmp_path, "", ["--no-such-flag"], stderr=full)
    assert (tmp_path / "fired").exists()


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_an_old_log_fires_nothing_until_the_new_job_fails(tmp_path, spawn, mode):
    log, output = tmp_path / "train.log", tmp_path / "output"
    log.write_bytes(DEAD.read_bytes())
    os.utime(log, (0, 0))
    assert cli("watch", log, "--exit-on-failure", "--on-failure", "touch fired", cwd=tmp_path).returncode == 1
    watcher = watch_into(spawn, output, log, "--on-failure", "echo yes > fired")
    wait_for(output, "waits for new output")
    time.sleep(0.5)
    assert watcher.poll() is None
    assert not (tmp_path / "fired").exists()
    with log.open(mode) as file:
        file.write(("Resuming from checkpoint a.pt\n" + "".join(step_lines([2, 1] + [NAN] * 60))).encode())
    wait_for(tmp_path / "fired", "yes")


@pytest.mark.slow
def test_a_reader_that_goes_away_does_not_break_the_writer(spawn):
    source = spawn(writer(DEAD), stdout=subprocess.PIPE)
    watcher = spawn([*WATCH, "-"], stdin=source.stdout, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    source.stdout.close()
    watcher.stdout.close()
    assert (source.wait(timeout=60), watcher.wait(timeout=60)) == (0, 1)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGUSR1"])
def test_a_signal_on_a_pipe_lets_the_trainer_finish_printing(spawn, name):
    watcher = spawn([*WATCH, "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0)
    watcher.stdin.write(b"step 1 loss 2.5\n")
    assert watcher.stdout.readline() == b"step 1 loss 2.5\n"
    watcher.send_signal(getattr(signal, name))
    time.sleep(0.3)
    assert watcher.communicate(b"saved checkpoint to last.pt\n", timeout=60)[0] == b"saved checkpoint to last.pt\n"


@pytest.mark.slow
@pytest.mark.parametrize("rotate", [False, True])
def test_truncation_and_rotation(tmp_path, spawn, rotate):
    log, output = tmp_path / "train.log", tmp_path / "output"
    log.write_text("".join(step_lines([2, 1, NAN, NAN])))
    watcher = watch_into(spawn, output, log)
    wait_for(output, "first-nan")
    if rotate:
        log.rename(tmp_path / "train.log.1")
    log.write_text("".join(step_lines([3 - step / 100 for step in range(99)])) + "Training finished.\n")
    assert watcher.wait(timeout=60) == 0
    assert "read afresh" in output.read_text(encoding="utf-8")


@pytest.mark.slow
def test_silence_is_announced_and_ctrl_c_gives_the_report(tmp_path, spawn):
    log, output = tmp_path / "train.log", tmp_path / "output"
    watcher = watch_into(spawn, output, log, "--on-failure", "touch fired")
    wait_for(output, "waiting")
    with log.open("ab", 0) as file:
        for line in step_lines([3 - step / 10 for step in range(20)]):
            file.write(line.encode())
            time.sleep(0.1)
    wait_for(output, "no output for")
    watcher.send_signal(signal.SIGINT)
    assert watcher.wait(timeout=60) == 0
    assert "HEALTHY" in output.read_text(encoding="utf-8")
    assert not (tmp_path / "fired").exists()


def test_a_pause_that_it_has_made_before_is_no_silence():
    rhythm = Rhythm(interval=1, now=0)
    for now in (1, 2, 3, 300, 301, 302, 303):
        rhythm.heard(now)
    assert [rhythm.went_silent(now) for now in (700, 1000, 1001)] == [False, True, False]
