"""Runs the jobs on local cores. A job that kills its process costs no other result."""

import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress

from logdoctor.report.sweep import Unreadable
from logdoctor.scan.work import Job, Outcome, do_job

_MOST_PROCESSES = 61 if sys.platform == "win32" else sys.maxsize
"""Windows cannot wait for more at once."""
_JOBS_PER_PROCESS = 3
"""Few jobs are handed out at a time, so that few are suspects when a process dies."""
_DIED = "the process that was reading it died, probably for lack of memory"


def run_locally(jobs: Sequence[Job], processes: int | None) -> Iterator[list[Outcome]]:
    """Yields each job's outcomes. After a process dies, the jobs under way are tried again one by one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    waiting = deque(jobs)
    while waiting:
        suspects = yield from _until_a_process_dies(waiting, min(processes or cores, len(waiting), _MOST_PROCESSES))
        for job in suspects:
            if (yield from _until_a_process_dies(deque([job]), 1)):
                yield [Unreadable(job.run.files[0], _DIED)]


def _until_a_process_dies(waiting: deque[Job], processes: int) -> Generator[list[Outcome], None, list[Job]]:
    """Yields outcomes of the waiting jobs. Returns those that were under way when a process died, if one did."""
    running: dict[Future[list[Outcome]], Job] = {}
    with suppress(BrokenProcessPool), ProcessPoolExecutor(processes, initializer=_die_with_the_parent) as pool:
        while waiting or running:
            while waiting and len(running) < _JOBS_PER_PROCESS * processes:
                future = pool.submit(do_job, waiting[0])
                running[future] = waiting.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield future.result()
                del running[future]
    return list(running.values())


def _die_with_the_parent() -> None:
    """Makes a worker exit on Ctrl-C, or once the scan's own process is gone."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)

    def watch_parent() -> None:
        # The system's idea of the parent will not do: it may be a fork server, and on Windows it never changes.
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()
