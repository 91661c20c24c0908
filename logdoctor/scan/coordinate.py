"""A whole scan: finds the runs, hands out the jobs, gathers the outcomes and writes the HTML pages."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from logdoctor.config import load_config
from logdoctor.errors import InputError
from logdoctor.render.files import refuse_overwriting, write_atomically
from logdoctor.report.audience import Audience, Quote
from logdoctor.report.sweep import Sweep, SweepRun, Unreadable
from logdoctor.scan.discover import find_runs
from logdoctor.scan.executors import run_locally, run_on_dask
from logdoctor.scan.work import Job

ProgressBar = Callable[[int], AbstractContextManager[Callable[[int], None]]]
"""Given the number of jobs, provides a function that is told how many more are done."""


class Options(NamedTuple):
    html: Path | None
    processes: int | None
    scheduler: str | None
    most_bytes: float
    redact: bool
    config: Path | None


def scan_runs(paths: Sequence[str], options: Options, progress_bar: ProgressBar) -> Sweep:
    """Returns the report of all runs under `paths`, and writes their pages if the options ask for them."""
    config, folder = load_config(options.config).table, options.html
    diagnosed: list[SweepRun] = []
    errors: list[Unreadable] = []

    def add_error(source: str, message: str) -> None:
        errors.append(Unreadable(Quote(source), message.removeprefix(f"{source}: ")))

    runs = find_runs(paths, add_error)
    if folder:
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot be made ({error.strerror})") from None
        refuse_overwriting(folder / "index.html", (file for run in runs for file in run.files))
    jobs = [Job(run, str(Path.cwd()), config, options.redact, folder is not None, options.most_bytes) for run in runs]
    finished = run_on_dask(jobs, options.scheduler) if options.scheduler else run_locally(jobs, options.processes)
    with progress_bar(len(jobs)) as advance:
        for outcomes in finished:
            for outcome in outcomes:
                if isinstance(outcome, Unreadable):
                    add_error(*outcome)
                    continue
                diagnosed.append(outcome.run)
                if folder:
                    write_atomically(folder / outcome.run.page_name, outcome.page)
            advance(1)
    if not diagnosed and not errors:
        raise InputError(f"no logs were found under {', '.join(paths)}")
    if folder:
        from logdoctor.render.html.index import render_index

        write_atomically(folder / "index.html", render_index(Sweep(diagnosed, errors, Audience.OTHERS, options.redact)))
    return Sweep(diagnosed, errors, Audience.OWNER, options.redact)
