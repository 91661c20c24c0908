"""Runs the jobs on local cores or on a Dask cluster. A job that kills its process costs no other result."""

import logging
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any

from logdoctor.errors import InputError, missing_extra
from logdoctor.report.sweep import Unreadable
from logdoctor.scan.work import Job, Outcome, do_job

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 900
_JOBS_PER_PROCESS = 3
"""Few jobs are handed out at a time, so that few are suspects when a process dies."""
_DIED = "the process that was reading it died, probably for lack of memory"


def run_locally(jobs: Sequence[Job], processes: int | None) -> Iterator[list[Outcome]]:
    """Yields each job's outcomes. After a process dies, the jobs under way are tried again one by one."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    waiting = deque(jobs)
    while waiting:
        suspects = yield from _until_a_process_dies(waiting, min(processes or cores, len(waiting)))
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
    parent = os.getppid()

    def watch_parent() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()


def run_on_dask(jobs: Sequence[Job], address: str) -> Iterator[list[Outcome]]:
    """Yields each job's outcomes as the cluster at `address` finishes it."""
    try:
        import distributed
    except ImportError:
        raise missing_extra("--scheduler", "dask") from None
    dask: Any = distributed
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(f"{address}: no worker joined within {_WORKER_SECONDS // 60} minutes") from None
        # A closure hides the job from Dask, which would look for tasks inside its tuples.
        futures = {client.submit(lambda job=job: do_job(job), pure=False): job for job in jobs}
        for future in dask.as_completed(list(futures), loop=client.loop):
            source = futures.pop(future).run.files[0]
            try:
                yield future.result()
            except Exception as error:  # workers that kept dying, or one without logdoctor
                yield [Unreadable(source, f"{source}: the cluster could not read it ({type(error).__name__}: {error})")]
            future.release()
