"""Runs the jobs on a Dask cluster. If the cluster goes away, every run that is left is listed as unread."""

import logging
import queue
from collections.abc import Iterator, Sequence
from typing import Any

from logdoctor.errors import InputError, missing_extra
from logdoctor.model import wording
from logdoctor.report.sweep import Unreadable
from logdoctor.scan.work import Job, Outcome, do_job

_CONNECT_SECONDS = 10
_WORKER_SECONDS = 900
"""Workers may have to queue for their machines."""
_CHECK_SECONDS = 5
"""After so long without a result, the cluster is asked whether it still has workers."""


def run_on_dask(jobs: Sequence[Job], address: str) -> Iterator[list[Outcome]]:
    """Yields each job's outcomes as the cluster at `address` finishes it."""
    with _connect(address) as client:
        if trouble := _await_a_worker(client):
            raise InputError(f"{address}: {trouble}")
        # A closure hides the job from Dask, which would look for tasks inside its tuples.
        left = {client.submit(lambda job=job: do_job(job), pure=False): job.run.files[0] for job in jobs}
        done: queue.SimpleQueue[Any] = queue.SimpleQueue()
        for future in left:
            future.add_done_callback(done.put)
        while left and not trouble:
            try:
                future = done.get(timeout=_CHECK_SECONDS)
            except queue.Empty:
                trouble = _await_a_worker(client)
            else:
                yield _outcomes_of(future, left.pop(future))
        for source in left.values():
            yield [Unreadable(source, f"not read: {trouble}")]


def _connect(address: str) -> Any:
    """Returns a client of the scheduler at `address`."""
    try:
        import distributed
    except ImportError:
        raise missing_extra("--scheduler", "dask") from None
    dask: Any = distributed
    logging.getLogger("distributed").setLevel(logging.ERROR)
    try:
        return dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from None


def _await_a_worker(client: Any) -> str | None:
    """Returns None once the cluster has a worker, or else why it will have none."""
    patience = wording.duration(_WORKER_SECONDS)
    try:
        if not client.nthreads():
            logging.getLogger(__name__).warning("logdoctor: the cluster has no workers. Waiting up to %s.", patience)
            client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        return f"no worker joined within {patience}"
    except Exception:  # a client without a connection raises many kinds
        return "the scheduler is gone"
    return None


def _outcomes_of(future: Any, source: str) -> list[Outcome]:
    """Returns a finished job's outcomes, and lets the cluster forget them."""
    try:
        outcomes: list[Outcome] = future.result(timeout=_WORKER_SECONDS)
    except Exception as error:  # a lost scheduler, workers that kept dying, or one without logdoctor
        reason = " ".join(f"{type(error).__name__}: {error}".split())
        return [Unreadable(source, f"the cluster could not read it ({reason})")]
    future.release()
    return outcomes
