"""`run` and `checkpoints` as a user calls them. Their parts are tested in tests/run and tests/weights."""

import json
import os
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

import logdoctor
from support import cli, diagnosis, gist, step_lines

TRAINS = "for step in range(1, 41): print(f'step {step} | loss {3 / step:.4f}')\n"
ENDED = "[logdoctor] run ended: time=2026-03-01T11:30:00+00:00"
needs_posix = pytest.mark.skipif(os.name != "posix", reason="run needs POSIX")


def run(folder, program, *options):
    result = cli("run", "--log", "job.log", *options, "--", sys.executable, "-c", program, cwd=folder, text=True)
    return result, logdoctor.diagnose(folder / "job.log").to_dict()


@needs_posix
@pytest.mark.slow
@pytest.mark.parametrize(
    ("last_words", "status", "verdict", "root", "ending"),
    [
        ("", 0, "healthy", None, "finished"),
        ("import os; os.kill(os.getpid(), 9)", 137, "failed", "killed", "killed"),
        ("import os; os._exit(3)", 3, "failed", "crash", "exception"),
        ("{}['key']", 1, "failed", "crash", "exception"),
    ],
)
def test_the_log_alone_tells_how_the_job_ended(tmp_path, last_words, status, verdict, root, ending):
    result, report = run(tmp_path, TRAINS + last_words)
    assert result.returncode == status
    assert result.stdout.startswith("step 1 | loss 3.0000\n")
    assert f"{verdict.upper()}  job.log" in result.stderr
    assert (report["verdict"], report["root_cause"], report["ending"]["kind"]) == (verdict, root, ending)
    assert [series["name"] for series in report["series"]] == ["loss"]


@needs_posix
@pytest.mark.slow
def test_a_certain_failure_runs_the_command_and_stops_the_job(tmp_path):
    stays_nan = (
        "import time\nfor step in range(41, 9000): print(f'step {step} | loss nan | grad_norm nan'); time.sleep(0.01)"
    )
    options = ("--interval", "0.1", "--exit-on-failure", "--on-failure", "cat > report.json")
    result, report = run(tmp_path, TRAINS + stays_nan, *options)
    assert result.returncode == 128 + 15
    assert gist(report) == gist(json.loads((tmp_path / "report.json").read_text())) == ("failed", "first-nan", 41)


@needs_posix
@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no command to run"),
        (["--", "nothing"], "not found"),
        (["--config", "no.toml", "--", "true"], "no.toml"),
    ],
)
def test_a_mistake_shows_before_anything_runs(tmp_path, arguments, cause):
    result = cli("run", *arguments, cwd=tmp_path, text=True)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("fields", "root"),
    [
        ("signal=SIGKILL seconds=9 peak_memory_mib=900 oom_kills=1", "out-of-memory"),
        ("signal=SIGKILL seconds=9 peak_memory_mib=900 oom_kills=0", "killed"),
        ("exit_code=0 seconds=9 peak_memory_mib=900 oom_kills=1", None),
        ("exit_code=0 forwarded=SIGTERM seconds=9 peak_memory_mib=900", "killed"),
    ],
)
def test_what_the_last_line_means(fields, root):
    assert diagnosis("".join(step_lines(np.linspace(3, 1, 40))) + f"{ENDED} {fields}\n")["root_cause"] == root


def test_a_script_that_hides_the_exit_code_does_not_hide_the_crash():
    crash = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    main()\nKeyError: 3\n'
    report = diagnosis("".join(step_lines(np.linspace(3, 1, 40))) + f"{crash}{ENDED} exit_code=0 seconds=9\n")
    assert (report["verdict"], report["ending"]["exception"]) == ("failed", "KeyError")


@pytest.mark.slow
def test_checkpoints_names_the_last_finite_save(tmp_path):
    for step, value in ((50, 1.0), (100, 2.0), (150, np.nan)):
        (tmp_path / f"checkpoint-{step}").mkdir()
        save_file({"mlp.weight": np.full(4, value, np.float16)}, tmp_path / f"checkpoint-{step}/model.safetensors")
    text = cli("checkpoints", ".", cwd=tmp_path, text=True)
    assert text.returncode == 1
    assert text.stdout.startswith("Finite: 2 of 3. The last finite checkpoint is checkpoint-100.")
    assert "mlp.weight" in text.stdout
    one = cli("checkpoints", "checkpoint-100", "--format", "json", cwd=tmp_path)
    assert (one.returncode, json.loads(one.stdout)["checkpoints"][0]["state"]) == (0, "finite")
