"""The finished report of many runs: worst or best first, and what the failed ones share."""

import hashlib
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from logdoctor.model.vocabulary import Goal
from logdoctor.report.audience import Audience, Redaction
from logdoctor.report.charts.model import Curve
from logdoctor.report.configuration import differences
from logdoctor.report.finished import FinishedReport, Onset
from logdoctor.report.ranking import Standing
from logdoctor.report.schema import ReportData

WORST_FIRST = ("failed", "degraded", "unknown", "healthy")

_FEWEST_TO_SHARE = 2
_MOST_SENTENCES = 8
_HASH_DIGITS = 12
_CHECKPOINT_FOLDER = re.compile(r"[/\\]checkpoint-\d+$")


class SweepRun(NamedTuple):
    """The parts of one run's finished report that a sweep shows. It is small enough to send between processes."""

    data: ReportData
    onset: Onset | None
    loss_curve: Curve
    page_name: str
    first_losses: Sequence[float] = ()
    standing: Standing | None = None
    """Only if the runs are ranked by a metric."""
    validation_curve: Curve = ()

    @classmethod
    def of(cls, report: FinishedReport, with_curve: bool = True) -> "SweepRun":
        """Returns those parts of a report that was finished for its owner."""
        # A hash keeps user names out of file names, and stays the same from one scan to the next.
        digest = hashlib.sha256(repr(report.data["sources"]).encode()).hexdigest()[:_HASH_DIGITS]
        loss, validation = (report.loss_curve, report.validation_curve) if with_curve else ([], [])
        return cls(
            report.data, report.onset, loss, f"run-{digest}.html", report.first_losses, validation_curve=validation
        )


class Unreadable(NamedTuple):
    source: str
    message: str


class Sweep:
    """What the outputs of `scan` read."""

    def __init__(
        self, runs: Iterable[SweepRun], errors: Iterable[Unreadable], audience: Audience, redact: bool = True
    ) -> None:
        ranked = sorted(runs, key=_rank)
        unreadable = sorted(errors)
        redaction = Redaction(audience, redact)
        redaction.learn([ranked, unreadable], hosts=[run.data["ending"]["host"] for run in ranked])
        self.runs = [run._replace(data=redaction.apply(run.data)) for run in ranked]
        self.standings = [run.standing.redacted(redaction) for run in ranked if run.standing]
        """One for each run if they are ranked by a metric, and otherwise none."""
        stated = [standing.settings for standing in self.standings]
        varying = differences(stated or [run.data["settings"] for run in self.runs])
        self.varying = [one for one in varying if not one.is_incidental and len(set(one.values) - {None}) > 1]
        """The settings that differ between the runs. Only ranked runs bring all those that their logs state."""
        self.errors = redaction.apply(unreadable)
        self.shared = redaction.apply(_what_failures_share(ranked))
        self.redaction_statement = redaction.statement()
        self.verdict_counts = Counter(sorted((run.data["verdict"] for run in self.runs), key=WORST_FIRST.index))
        self.folder = _common_folder([source for run in self.runs for source in run.data["sources"]])
        self.names = _names([run.data["sources"] for run in self.runs], self.folder)


def _rank(run: SweepRun) -> tuple[object, ...]:
    """Returns a key that puts the best value first if runs are ranked by one, and then the worst verdict."""
    value = math.inf
    if run.standing and (best := run.standing.best):
        value = -best["value"] if run.standing.goal is Goal.MAX else best["value"]
    return value, WORST_FIRST.index(run.data["verdict"]), run.data["sources"]


def _common_folder(paths: Sequence[str]) -> str:
    """Returns the deepest folder that holds all the files, with its closing slash."""
    return re.sub(r"[^/\\]*$", "", os.path.commonprefix(paths))  # noqa: RUF071 - `commonpath` would spoil a URL


def _names(runs: Sequence[Sequence[str]], top: str) -> list[str]:
    """Returns each run's folder below `top` if no other run shares it, or else its file that lies nearest the top."""
    folders = [_CHECKPOINT_FOLDER.sub("", _common_folder(sources).removeprefix(top).rstrip("/\\")) for sources in runs]
    sharing = Counter(folders)
    files = (min(sources, key=lambda source: len(os.path.dirname(source))).removeprefix(top) for sources in runs)
    return [folder if folder and sharing[folder] == 1 else file for folder, file in zip(folders, files, strict=True)]


def _what_failures_share(runs: Sequence[SweepRun]) -> list[str]:
    """Returns sentences on what the failed runs have in common, and the healthy ones do not."""
    failed = [run for run in runs if run.data["verdict"] == "failed"]
    if len(failed) < _FEWEST_TO_SHARE:
        return []
    causes = Counter(run.data["root_cause"] for run in failed)
    exceptions = Counter(filter(None, (run.data["ending"]["exception"] for run in failed)))
    sentences = [
        f"{title}: {', '.join(f'{name} ({count})' for name, count in counts.most_common())}."
        for title, counts in (("Causes", causes), ("Exceptions", exceptions))
        if counts
    ]
    sentences += _shared_traits(failed, [run for run in runs if run.data["verdict"] == "healthy"])
    return sentences[:_MOST_SENTENCES]


def _shared_traits(failed: Sequence[SweepRun], healthy: Sequence[SweepRun]) -> Iterator[str]:
    """Yields a sentence for each onset, host or setting that only failed runs have, the most common first."""
    healthy_traits = {trait for run in healthy for trait in _traits(run)}
    for (name, value), count in Counter(trait for run in failed for trait in _traits(run)).most_common():
        if count < _FEWEST_TO_SHARE or (name, value) in healthy_traits:
            continue
        share = f"{count} of {len(failed)} failed runs"
        if name == "onset":
            yield f"{share} went wrong at step {value}."
        elif name == "host":
            yield f"{share} died on the host {value}."
        # A setting tells something only if healthy runs show another value for it.
        elif count >= len(failed) / 2 and any(other == name for other, _ in healthy_traits):
            yield f"{share} have {name} {value}, and no healthy run does."


def _traits(run: SweepRun) -> Iterator[tuple[str, str]]:
    """Yields the names and values that runs can have in common."""
    yield from run.data["settings"].items()
    if (host := run.data["ending"]["host"]) and host != "localhost":
        yield "host", host
    if run.onset:
        yield "onset", str(run.onset.step)
