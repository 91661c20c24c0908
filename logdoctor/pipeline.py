"""The whole flow, from the names of a run's files to the draft of its report."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache

from logdoctor.config import Config
from logdoctor.diagnosis.diagnose import diagnose_timeline
from logdoctor.model.findings import Diagnosis
from logdoctor.model.timeline import SavedOnDisk, Timeline
from logdoctor.parsing.api import Parser
from logdoctor.parsing.recognise import Recogniser
from logdoctor.parsing.registry import installed_parsers
from logdoctor.parsing.sources import Progress, Source, read_sources
from logdoctor.report.finished import Draft
from logdoctor.timeline.build import build_timeline
from logdoctor.timeline.saves_on_disk import saves_on_disk


@dataclass(frozen=True)
class Analysis:
    """What the stages made of a run, while its files are still open."""

    sources: Sequence[Source]
    timeline: Timeline
    diagnosis: Diagnosis

    def draft(self, folder: str = "") -> Draft:
        """Returns the material for a report, fetching from the files every line that it quotes."""
        return Draft(self.sources, self.timeline, self.diagnosis, folder)


@cache
def _installed_recogniser() -> Recogniser:
    """Returns the recogniser that all runs without formats or roles of their own share."""
    return Recogniser(installed_parsers().parsers, installed_parsers().built_in)


def all_parsers(config: Config) -> tuple[Parser, ...]:
    """Returns the installed parsers and the user's formats."""
    return installed_parsers().with_formats(config.parsers).parsers


def recogniser_for(config: Config) -> Recogniser:
    """Returns the recogniser for the installed parsers and the user's formats and roles."""
    if not config.parsers and not config.roles:
        return _installed_recogniser()
    available = installed_parsers().with_formats(config.parsers)
    return Recogniser(available.parsers, available.built_in, config.roles)


def analyse(sources: Sequence[Source], config: Config, on_disk: tuple[SavedOnDisk, ...] = ()) -> Analysis:
    """Returns the timeline and the diagnosis of files that have been scanned."""
    timeline = replace(build_timeline(sources, all_parsers(config), config.roles, config.errors), on_disk=on_disk)
    diagnosis = diagnose_timeline(timeline, config.limits, installed_parsers().errors)
    return Analysis(sources, timeline, diagnosis)


@contextmanager
def open_run(names: Sequence[str], config: Config, progress: Progress | None = None) -> Iterator[Analysis]:
    """Provides a run's analysis, and closes its files afterwards."""
    with ExitStack() as stack:
        yield analyse(read_sources(names, recogniser_for(config), stack, progress), config, saves_on_disk(names))


def read_run(names: Sequence[str], config: Config, progress: Progress | None = None) -> Draft:
    """Returns the draft of the report on one run, given as its files, folder or URLs."""
    with open_run(names, config, progress) as analysis:
        return analysis.draft()
