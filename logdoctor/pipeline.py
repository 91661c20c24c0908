"""The whole flow, from the names of a run's files to its verdict."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache

from logdoctor.config import Config
from logdoctor.diagnosis.diagnose import diagnose_timeline
from logdoctor.model.findings import Diagnosis
from logdoctor.model.timeline import Timeline
from logdoctor.parsing.api import Parser
from logdoctor.parsing.recognise import Recogniser
from logdoctor.parsing.registry import installed_parsers
from logdoctor.parsing.sources import Progress, Source, read_sources
from logdoctor.report.assemble import assemble
from logdoctor.report.schema import ReportData
from logdoctor.timeline.build import build_timeline


@dataclass(frozen=True)
class Analysis:
    """`data` is not yet redacted."""

    sources: Sequence[Source]
    timeline: Timeline
    judgement: Diagnosis
    data: ReportData


@cache
def _installed_recogniser() -> Recogniser:
    return Recogniser(installed_parsers().parsers, installed_parsers().built_in)


def all_parsers(config: Config) -> tuple[Parser, ...]:
    return installed_parsers().with_formats(config.parsers).parsers


def recogniser_for(config: Config) -> Recogniser:
    if not config.parsers and not config.roles:
        return _installed_recogniser()
    available = installed_parsers().with_formats(config.parsers)
    return Recogniser(available.parsers, available.built_in, config.roles)


def analyse(sources: Sequence[Source], config: Config) -> Analysis:
    timeline = build_timeline(sources, all_parsers(config), config.roles)
    judgement = diagnose_timeline(timeline, config.limits, installed_parsers().errors)
    return Analysis(sources, timeline, judgement, assemble(sources, timeline, judgement))


@contextmanager
def open_run(names: Sequence[str], config: Config, progress: Progress | None = None) -> Iterator[Analysis]:
    """Inside the block, the sources can still be quoted."""
    with ExitStack() as stack:
        yield analyse(read_sources(names, recogniser_for(config), stack, progress), config)
