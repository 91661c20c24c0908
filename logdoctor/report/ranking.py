"""How one run stands on the metric by which `scan --best` ranks runs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from logdoctor.model.vocabulary import Goal, Role
from logdoctor.parsing.sources import Source
from logdoctor.report.audience import Quote, Redaction
from logdoctor.report.configuration import configuration_of, redacted
from logdoctor.report.finished import Draft
from logdoctor.report.history import name_key
from logdoctor.report.schema import Best, Value
from logdoctor.report.summary import best_of


class Standing(NamedTuple):
    best: Best | None
    """None if the run has no finite reading of the metric, or its goal is not known."""
    goal: Goal | None
    metrics: list[str]
    """The names that the run could be ranked by."""
    settings: dict[str, Value]

    def redacted(self, redaction: Redaction) -> "Standing":
        """Returns a redacted copy."""
        settings: dict[str, Value] = {
            redaction.apply(Quote(name)): redacted(name, value, redaction) for name, value in self.settings.items()
        }
        return redaction.apply(self._replace(settings={}))._replace(settings=settings)


def standing_of(draft: Draft, sources: Sequence[Source], wanted: str, folder: str) -> Standing:
    """Returns a run's standing, not yet redacted. `wanted` is a metric's name, which may begin `min:` or `max:`."""
    prefix, _, rest = wanted.partition(":")
    goal, name = (Goal(prefix), rest) if prefix in tuple(Goal) else (None, wanted)
    metrics = [series for role in Role for series in draft.history.metrics(role)]
    named = [series for series in metrics if name_key(series.name) == name_key(name)]
    # A training and a validation loss may both be called `loss`.
    series = min(named, key=lambda series: (series.name != name, not series.validation), default=None)
    goal = goal or (series.goal if series else None)
    best = best_of(draft.history.follow(replace(series, goal=goal)), sources, folder) if series and goal else None
    names: list[str] = [Quote(series.name) for series in metrics if series.goal]
    return Standing(best, goal, names, configuration_of(sources, draft.timeline).settings)
