"""The whole flow, from the names of a run's files to its verdict."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache

from logdoctor.config import Config
from logdoctor.diagnosis.diagnose import diagnose_timeline
from logdoctor.errors import InputError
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
    installed = installed_parsers().parsers
    for taken in {parser.name for parser in installed} & {parser.name for parser in config.parsers}:
        raise InputError(
            f"the configuration names a format {taken!r}, as an installed parser is named; choose another name"
        )
    return (*installed, *config.parsers)


def recogniser_for(config: Config) -> Recogniser:
    return (
        Recogniser(all_parsers(config), installed_parsers().built_in, config.roles)
        if config.parsers or config.roles
        else _installed_recogniser()
    )


def analyse(sources: Sequence[Source], config: Config) -> Analysis:
    timeline = build_timeline(sources, all_parsers(config), config.roles)
    judgement = diagnose_timeline(timeline, config.limits, installed_parsers().errors)
    return Analysis(sources, timeline, judgement, assemble(sources, timeline, judgement))


@contextmanager
def open_run(names: Sequence[str], config: Config, progress: Progress | None = None) -> Iterator[Analysis]:
    """Inside the block, the sources can still be quoted."""
    with ExitStack() as stack:
        yield analyse(read_sources(names, recogniser_for(config), stack, progress), config)
