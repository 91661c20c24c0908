"""`scan` lists whatever it could not read, never hangs, and leaves no process behind."""

import json
import os
import subprocess
import sys
import threading
from contextlib import nullcontext

import distributed
import psutil
import pytest

from logdoctor.report.sweep import Unreadable
from logdoctor.scan import cluster, coordinate, work
from logdoctor.scan.discover import Run
from support import cli, step_lines

GOOD, BAD = "".join(step_lines([3, 2, 1])), "".join(step_lines([3, 2, float("nan"), float("nan")]))
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs FIFOs and signals")


def job_for(name):
    return work.Job(Run((str(name),), True), "/", {}, True, False, 1e9)


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize(("log", "code"), [(GOOD, 2), (BAD, 1)], ids=["healthy", "failed"])
def test_an_unread_run_is_the_worst_news_unless_one_failed(tmp_path, log, code):
    (tmp_path / "a.log").write_text(log)
    os.mkfifo(tmp_path / "fifo.log")
    result = cli("scan", "a.log", "fifo.log", "--format", "json", cwd=tmp_path)
    (error,) = json.loads(result.stdout)["errors"]
    assert (result.returncode, error["source"], "a pipe" in error["message"]) == (code, "fifo.log", True)


@pytest.fixture
def scan_here(monkeypatch):
    """Scans in this process, so that a test can make things fail."""
    monkeypatch.setattr(coordinate, "run_locally", lambda jobs, processes: map(work.do_job, jobs))
    options = coordinate.Options(None, 1, None, 1e9, True, None)
    return lambda *paths: coordinate.scan_runs(list(map(str, paths)), options, lambda total: nullcontext(print))


def test_a_folder_that_cannot_be_entered_is_listed(tmp_path, monkeypatch, scan_here):
    (tmp_path / "a.log").write_text(GOOD)
    (tmp_path / "locked").mkdir()
    scandir = os.scandir

    def refuse(path):  # no permission keeps the superuser out
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied", str(path))
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refuse)
    sweep, is_complete = scan_here(tmp_path)
    assert sweep.errors == [(str(tmp_path / "locked"), "cannot be read (Permission denied)")]
    assert (len(sweep.runs), is_complete) == (1, False)


def test_a_name_that_holds_no_run_is_listed_and_hides_none(tmp_path, scan_here):
    (tmp_path / "empty.log").touch()
    (tmp_path / "folder").mkdir()
    sweep, is_complete = scan_here(*(tmp_path / name for name in ("empty.log", "folder", "missing", "*.none")))
    assert (len(sweep.errors), is_complete) == (4, True)


def test_a_lack_of_memory_is_said_plainly(monkeypatch):
    monkeypatch.setattr(work, "_diagnose", lambda job: bytearray(1 << 62))
    (outcome,) = work.do_job(job_for("big.log"))
    assert outcome.message.startswith("there is not enough memory")


@pytest.mark.slow
@posix_only
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_workers_end_with_a_killed_scan(method):
    program = (
        f"import multiprocessing, time; multiprocessing.set_start_method({method!r})\n"
        "from logdoctor.scan import executors, work, discover\n"
        "job = work.Job(discover.Run(('missing',), True), '/', {}, True, False, 1e9)\n"
        "for _ in executors.run_locally([job] * 9, 2): print(flush=True); time.sleep(600)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as scan:
        scan.stdout.readline()
        workers = psutil.Process(scan.pid).children(recursive=True)
        scan.kill()
        # Every descendant holds this pipe, so it ends only when all have.
        assert scan.communicate(timeout=60)[0] == b""
    assert len(workers) >= 2


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_a_cluster_that_goes_away_leaves_every_run_listed(monkeypatch, caplog, lost):
    monkeypatch.setattr(cluster, "_CHECK_SECONDS", 0.2)
    monkeypatch.setattr(cluster, "_WORKER_SECONDS", 1)
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 3)
    monkeypatch.setattr(work, "_diagnose", lambda job: threading.Event().wait(0.1) or 1 / 0)
    names = [f"{number}.log" for number in range(200)]
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as local:
        finished = cluster.run_on_dask(list(map(job_for, names)), local.scheduler_address)
        outcomes = next(finished)
        local.scale(0) if lost == "workers" else local.close()
        outcomes += [outcome for each in finished for outcome in each]
    assert sorted(outcome.source for outcome in outcomes if isinstance(outcome, Unreadable)) == sorted(names)
    assert "ZeroDivisionError" not in outcomes[-1].message
    if lost == "workers":
        assert "no worker joined" in outcomes[-1].message
        assert "has no workers" in caplog.text
