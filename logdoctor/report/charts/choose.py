"""Which series are charted, and in which panel."""

from typing import NamedTuple

import numpy as np

from logdoctor.model.findings import Diagnosis
from logdoctor.model.timeline import Attempt, Series, Timeline
from logdoctor.model.vocabulary import Role
from logdoctor.report.history import History

_MOST_IN_A_PANEL = 7
_MOST_VALIDATION = 2
_TITLES = {
    Role.GRAD_NORM: "Grad norm",
    Role.LOSS_SCALE: "Loss scale",
    Role.LR: "Learning rate",
    Role.STEP_TIME: "Step time",
}


class Metric(NamedTuple):
    """One series, followed through the attempts."""

    name: str
    role: Role
    rank: int | None
    parts: list[tuple[Attempt, Series]]


def choose(timeline: Timeline, history: History, diagnosis: Diagnosis) -> tuple[dict[str, list[Metric]], list[str]]:
    """Returns the metrics of each panel by its title, and the names of those that found no room."""
    metrics = _metrics(timeline, diagnosis)
    mains = {attempt.loss.name for attempt in timeline.attempts if attempt.loss}
    losses = [metric for metric in metrics if metric.role is Role.LOSS]
    main = [metric for metric in losses if metric.name in mains] or losses[:1]
    validation = [metric for metric in metrics if metric.role is Role.VAL_LOSS]
    own = [metric for metric in validation if any(name in metric.name for name in mains)]
    validation = sorted(own or validation, key=lambda metric: len(metric.name))[:_MOST_VALIDATION]
    score = [Metric(series.name, series.role, series.rank, list(history.score)) for _, series in history.score[:1]]
    terms = [metric for metric in losses if all(metric is not other for other in main)]
    panels = {"Loss": [*main[: _MOST_IN_A_PANEL - len(validation)], *validation], "Score": score, "Other losses": terms}
    panels |= {title: [metric for metric in metrics if metric.role is role] for role, title in _TITLES.items()}
    panels = {title: _most_telling(found) for title, found in panels.items() if found}
    shown = {metric.name for found in panels.values() for metric in found}
    return panels, list(dict.fromkeys(metric.name for metric in metrics if metric.name not in shown))


def _metrics(timeline: Timeline, diagnosis: Diagnosis) -> list[Metric]:
    """Returns the metrics of the lowest rank, and of any rank that a finding names."""
    blamed = {finding.rank for finding in diagnosis.problems} - {None}
    cited = {moment.point.source for f in diagnosis.problems for moment in f.moments if moment.point}
    metrics: dict[tuple[str, Role, int | None], Metric] = {}
    for attempt in timeline.attempts:
        for role in (Role.LOSS, Role.VAL_LOSS, *_TITLES):
            others = [series for series in attempt.with_role(role, every_rank=True) if series.rank in blamed]
            found = sorted([*attempt.with_role(role), *others], key=lambda s: (s.source not in cited, -len(s)))
            for series in found:
                key = series.name, role, series.rank
                metric = metrics.setdefault(key, Metric(*key, []))
                # Where two files of one attempt repeat a series, one is enough.
                if not metric.parts or metric.parts[-1][0] is not attempt:
                    metric.parts.append((attempt, series))
    return list(metrics.values())


def _most_telling(metrics: list[Metric]) -> list[Metric]:
    """Returns as many metrics as a panel holds, preferring those that stop being finite."""
    if len(metrics) <= _MOST_IN_A_PANEL:
        return metrics
    return sorted(metrics, key=lambda m: all(np.isfinite(s.value).all() for _, s in m.parts))[:_MOST_IN_A_PANEL]
