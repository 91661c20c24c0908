"""A job runs as it would without logdoctor, and its log says how it started and ended."""

import os
import re
import signal
import subprocess
import sys
import time

import pytest

from logdoctor.errors import InputError
from logdoctor.run import machine
from logdoctor.run.record import run_job
from logdoctor.run.tracing import with_tracer

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")]

RUNNER = """
import pathlib, sys
from logdoctor.run.record import run_job
sys.exit(run_job(sys.argv[1:], redact=str, log=pathlib.Path("job.log"))[1].exit_status)
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def shell(script, **options):
    log, ending = run_job(["sh", "-c", script], **{"redact": lambda _: "job", **options})
    return log.read_text(), ending


def start_runner(*command, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, **options}
    return subprocess.Popen([sys.executable, "-c", RUNNER, *command], **options)


def test_both_streams_keep_their_order_in_the_log_and_on_the_console(capfd):
    log, ending = shell("for n in $(seq 200); do echo out $n; echo err $n >&2; done; printf cut; exit 7")
    expected = "".join(f"out {n}\nerr {n}\n" for n in range(1, 201)) + "cut\n"
    assert capfd.readouterr().out == expected
    assert f"{expected}[logdoctor] run ended: " in log
    assert " exit_code=7 " in log
    assert ending.exit_status == 7


def test_the_start_lines(monkeypatch, tmp_path):
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\nfor n in 1 2; do echo 'NVIDIA T4, 15360 MiB, 550.54'; done")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_JOB_ID", "812")
    log, _ = shell("true\ntrue hunter2", redact=lambda text: text.replace("hunter2", "***"))
    started, described, _ = log.splitlines()
    assert started.endswith("""command="sh -c 'true\\ntrue ***'\"""")
    assert 'gpus="2 x NVIDIA T4, 15360 MiB, driver 550.54"' in described
    assert "slurm_job=812" in described


def test_a_killed_job_and_the_oom_counter(monkeypatch):
    monkeypatch.setattr(machine, "oom_kills", iter([4, 5]).__next__)
    log, ending = shell("kill -9 $$")
    assert re.search(r"signal=SIGKILL seconds=\d+ peak_memory_mib=\d+ oom_kills=1\n$", log)
    assert ending.exit_status == 137


@pytest.mark.parametrize(
    ("membership", "file"), [("0::/job/task", "job/memory.events"), ("4:memory:/job", "memory/job/memory.oom_control")]
)
def test_the_oom_counter_of_either_cgroup_version(tmp_path, membership, file):
    assert machine.oom_kills(tmp_path) is None
    for path, text in {"proc/self/cgroup": membership, f"sys/fs/cgroup/{file}": "oom 9\noom_kill 3\n"}.items():
        (tmp_path / path).parent.mkdir(parents=True)
        (tmp_path / path).write_text(text)
    assert machine.oom_kills(tmp_path) == 3


def test_a_log_is_never_overwritten(tmp_path):
    wanted = tmp_path / "train.log"
    wanted.write_text("precious")
    paths = [run_job(["true"], redact=str, log=wanted)[0].name for _ in range(2)]
    assert paths == ["train-2.log", "train-3.log"]
    assert wanted.read_text() == "precious"


@pytest.mark.parametrize(
    ("command", "message"), [([], "no command"), (["pyhton"], "command not found"), ([__file__], "not executable")]
)
def test_a_command_that_cannot_run_leaves_no_log(tmp_path, command, message):
    with pytest.raises(InputError, match=message):
        run_job(command, redact=str)
    assert list(tmp_path.iterdir()) == []


def test_a_failure_in_logdoctor_leaves_the_job_running():
    log, ending = shell("sleep 0.2; echo done", watch=lambda job: 1 / 0)
    assert "watch stopped" in log
    assert "done\n" in log
    assert ending.exit_status == 0


def test_a_closed_console_leaves_the_job_running(tmp_path):
    with start_runner("seq", "100000") as runner:
        runner.stdout.close()
    assert runner.returncode == 0
    assert "\n100000\n" in (tmp_path / "job.log").read_text()


def test_a_full_disk_leaves_the_job_running():
    import resource

    with start_runner(
        "seq", "9000", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (999, 999))
    ) as runner:
        assert runner.stdout.read().endswith(b"\n9000\n")
    assert runner.returncode == 0


def test_what_the_job_leaves_in_the_background_is_neither_awaited_nor_harmed(tmp_path):
    log = tmp_path / "job.log"
    shell("(until [ -e go ]; do sleep 0.1; done; echo late) &", log=log)
    (tmp_path / "go").touch()
    deadline = time.monotonic() + 20
    while not log.read_text().endswith("late\n"):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGUSR1"])
def test_output_is_live_and_signals_reach_the_job(name):
    job = f"import signal, sys, time; signal.signal(signal.{name}, lambda *_: sys.exit(9)); print('up'); time.sleep(60)"
    with start_runner(sys.executable, "-c", job) as runner:
        assert runner.stdout.readline() == b"up\n"
        runner.send_signal(getattr(signal, name))
    assert runner.returncode == 9


def test_at_a_terminal_the_job_has_one_of_the_same_size(tmp_path):
    import termios

    ours, theirs = os.openpty()
    termios.tcsetwinsize(ours, (30, 111))
    job = "import os; print(os.isatty(1), os.get_terminal_size(2).columns, end='\\rbar\\n')"
    assert start_runner(sys.executable, "-c", job, stdout=theirs).wait() == 0
    os.close(ours)
    os.close(theirs)
    assert b"\nTrue 111\rbar\n" in (tmp_path / "job.log").read_bytes()


def test_a_job_without_torch_is_said_to_be_untraced():
    log, ending = shell(f"{sys.executable} -c 'print(6 * 7)'", trace_from=1)
    assert '42\n[logdoctor] trace stopped: reason="no process of the job reported training with PyTorch"\n' in log
    assert ending.exit_status == 0


def test_an_existing_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('ran'); ANSWER = 42")
    environment = with_tracer({**os.environ, "PYTHONPATH": str(tmp_path)}, 1)
    job = [sys.executable, "-c", "import sitecustomize; print(sitecustomize.ANSWER)"]
    result = subprocess.run(job, env=environment, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("ran\n42\n", "")
