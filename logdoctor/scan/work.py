"""The work for one run. It is the same in a local process and on a cluster, and sends back no log text but quotes."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any, NamedTuple

from logdoctor.config import parse_config
from logdoctor.errors import InputError
from logdoctor.ingest.locate import is_url
from logdoctor.parsing.sources import NotALog, read_sources
from logdoctor.pipeline import analyse, recogniser_for
from logdoctor.report.redact import Redactor, map_strings
from logdoctor.report.schema import ReportData
from logdoctor.scan.discover import Run
from logdoctor.timeline.merging import DifferentRuns


class Job(NamedTuple):
    run: Run
    folder: str
    """Where relative paths start, since a cluster's workers have working folders of their own."""
    config: Mapping[str, Any]
    redact: bool
    with_html: bool
    most_bytes: float


class Diagnosed(NamedTuple):
    report: ReportData
    curve: list[tuple[float, float]]
    page: str


class Failed(NamedTuple):
    source: str
    message: str


Outcome = Diagnosed | Failed


def do_job(job: Job) -> list[Outcome]:
    try:
        diagnosed = _diagnose(job, job.run.files)
    except DifferentRuns:
        return [
            outcome for file in job.run.files for outcome in do_job(job._replace(run=job.run._replace(files=(file,))))
        ]
    except InputError as error:
        is_expected = job.run.expected or not isinstance(error, NotALog)
        return [Failed(job.run.files[0], str(error).replace(os.path.join(job.folder, ""), ""))] if is_expected else []
    except Exception as error:  # one log must not cost the others
        return [Failed(job.run.files[0], f"internal error: {type(error).__name__}: {error}")]
    return [diagnosed] if job.run.expected or diagnosed.report["verdict"] != "unknown" else []


def _diagnose(job: Job, names: Sequence[str]) -> Diagnosed:
    paths = {name if is_url(name) else os.path.join(job.folder, name): name for name in names}
    size = sum(os.path.getsize(path) for path in paths if os.path.isfile(path))
    if size > job.most_bytes:
        raise InputError(f"{names[0]}: {size / 1e9:.3g} GB is over --max-size. Raise that, or use logdoctor diagnose")
    config = parse_config(job.config)
    with ExitStack() as stack:
        sources = read_sources(list(paths), recogniser_for(config), stack)
        analysis = analyse([replace(source, name=paths.get(source.name, source.name)) for source in sources], config)
        report = map_strings(analysis.data, Redactor(identities=False)) if job.redact else analysis.data
        if not job.with_html:
            return Diagnosed(report, [], "")
        from logdoctor.render.html.index import loss_curve
        from logdoctor.render.html.report import render_html

        return Diagnosed(report, loss_curve(analysis), render_html(analysis, job.redact))
