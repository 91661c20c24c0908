"""`watch`, driven by real writer processes."""

import json
import os
import signal
import subprocess
import sys
import time
from itertools import accumulate

import pytest

from logdoctor.config import Config
from logdoctor.watch.certainty import quiet_intervals_to_end
from logdoctor.watch.rhythm import Rhythm
from logdoctor.watch.run import LiveRun
from replay import fires_at, seeded_cuts
from support import COMMAND, SAMPLES, cli, overflow, step_lines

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


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prelude", "arguments", "code"),
    [
        ("import logdoctor.pipeline as a; a.build_timeline = None", [], 4),
        ("pass", ["--config", "missing.toml"], 2),
        ("pass", ["--no-such-flag"], 2),
    ],
)
def test_an_error_never_stops_the_pass_through(spawn, prelude, arguments, code):
    source = spawn(writer(DEAD), stdout=subprocess.PIPE)
    program = f"{prelude}; import logdoctor.cli as c; c.main()"
    result = subprocess.run(
        [sys.executable, "-c", program, *WATCH[3:], "-", *arguments], stdin=source.stdout, capture_output=True
    )
    assert (result.stdout, result.returncode, source.wait()) == (DEAD.read_bytes(), code, 0)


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


def line_that_fires(lines):
    ends = list(accumulate(map(len, lines)))
    fired = fires_at("".join(lines).encode(), ends[:-1])
    return None if fired is None else lines[ends.index(fired)].split(" |")[0].strip()


GOOD = [2, 1.5, 1.4, 1.3]
CERTAINTY = {
    "no scaler: three NaN losses": (["FP16 Run: False\n", *step_lines(GOOD + [NAN] * 9)], "step 6"),
    "a silent scaler: 50 steps": (step_lines(GOOD + [NAN] * 60), "step 53"),
    "a silent scaler: three lines": (step_lines(GOOD + [NAN] * 9, interval=500), "step 3000"),
    "49 NaN steps that pass": (step_lines(GOOD + [NAN] * 49 + GOOD), None),
    "a collapse": (
        [*step_lines(GOOD), *(overflow(2.0**power) for power in range(15, -60, -1))],
        overflow(2.0**-34).strip(),
    ),
    "three skipped batches, far apart": (
        [*step_lines(GOOD), *(f"Loss is NaN at step {step}, skipping batch\n" for step in (20, 60, 90))],
        None,
    ),
    "a search from 2^32": ([overflow(2.0**power) for power in range(31, 3, -1)], None),
    "two ranks at one step": (
        ["FP16 Run: False\n", *step_lines(GOOD), *(f"[rank{r}]: step 4 | loss nan\n" for r in range(4))],
        None,
    ),
    "a traceback that is caught": (
        [*step_lines(GOOD), "Traceback (most recent call last):\n", "ValueError: bad file\n"],
        None,
    ),
}


@pytest.mark.parametrize("case", CERTAINTY)
def test_when_failure_is_certain(case):
    lines, fires = CERTAINTY[case]
    assert line_that_fires(lines) == fires


@pytest.mark.slow
@pytest.mark.parametrize("name", ["healthy-fp16", "healthy-gan", "loss-spike", "validation-nan", "overfitting"])
def test_a_replayed_run_that_lives_never_fires(name):
    data = (SAMPLES / f"{name}.log").read_bytes()
    assert fires_at(data, seeded_cuts(data, chunks=100)) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["loss-scale-collapse", "nan-between-log-lines", "nan-masked-as-zero", "nan-on-one-rank"]
)
def test_a_replayed_dead_run_fires_before_its_end(name):
    data = (SAMPLES / f"{name}.log").read_bytes()
    assert fires_at(data, seeded_cuts(data, chunks=100)) < 0.9 * len(data)


CRASH = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    main()\nKeyError: 7\n'
CANCELLED = "slurmstepd: error: *** JOB 81234 ON node07 CANCELLED AT 2024-03-04T10:11:12 DUE TO {} ***\n"


@pytest.mark.parametrize(
    ("tail", "intervals"),
    [
        (CRASH, 30),
        (CRASH + "waiting before the next try\n", 300),
        (CRASH + "Resuming from checkpoint last.pt\n", None),
        (CANCELLED.format("TIME LIMIT"), 30),
        (CANCELLED.format("PREEMPTION"), None),
    ],
)
def test_how_long_an_ending_must_stand_before_it_is_believed(tail, intervals):
    run = LiveRun("train.log", Config())
    run.feed(("".join(step_lines(GOOD)) + tail).encode())
    assert quiet_intervals_to_end(run.analysis()) == intervals
    run.close()
