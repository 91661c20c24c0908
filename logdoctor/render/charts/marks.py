"""Places the story and the run's events on the shared axis."""

import numpy as np

from logdoctor.model.arrays import Floats
from logdoctor.model.findings import Finding
from logdoctor.model.position import line_of
from logdoctor.model.timeline import Point
from logdoctor.pipeline import Analysis
from logdoctor.render.charts.axis import STEP, Axis
from logdoctor.render.charts.model import Events, Mark
from logdoctor.render.facts import letter
from logdoctor.render.handover import Censor
from logdoctor.report.schema import Link

_MOST_MARKS = 26


def marks_of(analysis: Analysis, axis: Axis, censor: Censor) -> list[Mark]:
    """The chain's links keep their letters. Findings of other attempts take the next ones."""
    chain, root = analysis.data["chain"], analysis.judgement.root
    marks = []
    for index, link in enumerate(chain[:_MOST_MARKS]):
        if root and (x := _place_of_link(link, root, analysis, axis)) is not None:
            line = link["evidence"]["line"] if link["evidence"] else None
            marks.append(Mark(letter(index), x, censor.sentence(link["label"]), link["estimated"], line))
    others = [f for f in analysis.judgement.problems if root and f.attempt != root.attempt]
    for index, finding in enumerate(others[: max(_MOST_MARKS - len(chain), 0)], len(chain)):
        attempt = analysis.timeline.attempts[finding.attempt - 1]
        if finding.onset and (x := axis.of_point(attempt, finding.onset)) is not None:
            label, line = censor.sentence(finding.summary), line_of(finding.onset.position)
            marks.append(Mark(letter(index), x, label, finding.onset_estimated and axis.unit == STEP, line))
    return marks


def point_of_link(link: Link, analysis: Analysis) -> Point | None:
    """A line can be megabytes long, so its number alone does not say where a link stands."""
    cited = link["evidence"] and (link["evidence"]["source"], link["evidence"]["line"], link["step"])
    for label, point, _ in (moment for finding in analysis.judgement.problems for moment in finding.moments):
        place = point and (analysis.sources[point.source].name, line_of(point.position), point.step)
        if place == cited and link["label"].startswith(label):
            return point
    return None


def _place_of_link(link: Link, root: Finding, analysis: Analysis, axis: Axis) -> float | None:
    if axis.unit == STEP and link["step"] is not None:
        return float(link["step"])
    attempt, point = analysis.timeline.attempts[root.attempt - 1], point_of_link(link, analysis)
    if point and attempt.last and point.source != attempt.last.source and point == attempt.ending.point:
        # A traceback in a separate stderr has no readings around it, but it came after the last one.
        point = attempt.last
    return axis.of_point(attempt, point) if point else None


def events_of(analysis: Analysis, axis: Axis) -> Events:
    attempts, good = analysis.timeline.attempts, analysis.data["last_good_checkpoint"]
    skipped = [axis.place(a, skips.source, skips.position, skips.step) for a in attempts for skips in a.skips]
    saves = [(saved, axis.of_point(a, saved.point)) for a in attempts for saved in a.checkpoints]
    restarts = [axis.of_point(a, a.first) for a in [a for a in attempts if a.first][1:] if a.first]
    named = good and (good["path"], good["step"], good["epoch"])
    last_good = next((x for saved, x in saves if (saved.path, saved.point.step, saved.point.epoch) == named), None)
    return Events(
        _known(np.concatenate([[], *skipped])),
        _known(np.array([x for _, x in saves], np.float64)),
        _known(np.array(restarts, np.float64)),
        last_good,
    )


def _known(x: Floats) -> Floats:
    return x[~np.isnan(x)]
