"""Writes the verdict out as the JSON report, fetching the quotes that it cites."""

from collections import Counter
from collections.abc import Sequence

from logdoctor.model.findings import Diagnosis, Finding, Kind
from logdoctor.model.position import line_of
from logdoctor.model.timeline import Attempt, Point, Timeline
from logdoctor.parsing.sources import Source
from logdoctor.report import narrative
from logdoctor.report.schema import (
    SCHEMA_VERSION,
    AttemptData,
    EndingData,
    Evidence,
    FindingData,
    FirstNanData,
    Link,
    ReportData,
)

_TRACEBACK_LINES = 40


def assemble(sources: Sequence[Source], timeline: Timeline, diagnosis: Diagnosis) -> ReportData:
    root, story, saved, last = diagnosis.root, diagnosis.story, diagnosis.checkpoint, timeline.attempts[-1]
    readings = Counter[tuple[str, str]]()
    for series in (series for attempt in timeline.attempts for series in attempt.series if not series.summary):
        readings[series.name, series.role.value] += len(series)
    return {
        "schema_version": SCHEMA_VERSION,
        "sources": [source.name for source in sources],
        "formats": list(timeline.formats),
        "verdict": diagnosis.verdict,
        "headline": narrative.headline(timeline, diagnosis),
        "root_cause": root.rule if root else None,
        "first_nan": _first_nan(sources, [*story, *diagnosis.problems]),
        "ending": _ending(sources, last),
        "last_good_checkpoint": saved and {"path": saved.path, "step": saved.point.step, "epoch": saved.point.epoch},
        "findings": [_finding(sources, finding) for finding in diagnosis.findings],
        "chain": _chain(sources, story),
        "advice": [{"id": tip.id, "text": tip.text} for tip in diagnosis.advice],
        "lost": narrative.lost(timeline, diagnosis),
        "checked": narrative.checked(timeline),
        "not_in_log": narrative.not_in_log(timeline, diagnosis),
        "settings": dict(last.settings),
        "attempts": [_attempt(attempt) for attempt in timeline.attempts],
        "series": [{"name": name, "role": role, "readings": count} for (name, role), count in readings.items()],
        "notes": [f"{source.name}: {note}" if sources[1:] else note for source in sources for note in source.notes],
        "errors": list(diagnosis.errors),
    }


def _evidence(sources: Sequence[Source], point: Point) -> Evidence:
    source = sources[point.source]
    return {"source": source.name, "line": line_of(point.position), "text": source.text.quote(point.position)}


def _finding(sources: Sequence[Source], finding: Finding) -> FindingData:
    points = {moment.point[:2]: moment.point for moment in finding.moments if moment.point}
    cited = list(points.values()) or list(filter(None, [finding.onset]))
    return {
        "rule": finding.rule,
        "severity": finding.severity,
        "summary": finding.summary,
        "details": list(finding.details),
        "attempt": finding.attempt,
        "onset_step": finding.onset.step if finding.onset else None,
        "onset_estimated": finding.onset_estimated,
        "rank": finding.rank,
        "caused_by": finding.caused_by,
        "evidence": [_evidence(sources, point) for point in cited],
        "advice": [{"id": step.id, "text": step.text} for step in finding.advice],
    }


def _chain(sources: Sequence[Source], story: Sequence[Finding]) -> list[Link]:
    # An ending is told from cause to consequence, whichever was printed first.
    moments = [(f.rule, moment) for f in story if f.kind is not Kind.ENDING for moment in f.moments]
    if len({moment.point.source for _, moment in moments if moment.point}) <= 1:
        moments.sort(key=lambda pair: pair[1].point.position if pair[1].point else -1)
    moments += [(f.rule, moment) for f in story if f.kind is Kind.ENDING for moment in f.moments]
    links: list[Link] = []
    for rule, (label, point, estimate) in moments:
        evidence = _evidence(sources, point) if point else None
        if links and evidence and links[-1]["evidence"] == evidence:
            links[-1]["label"] += "" if label in links[-1]["label"] else f"; {label}"
        else:
            step = point.step if point else estimate
            links.append({"rule": rule, "step": step, "estimated": point is None, "label": label, "evidence": evidence})
    return links


def _first_nan(sources: Sequence[Source], findings: Sequence[Finding]) -> FirstNanData | None:
    for point, earliest, metric in filter(None, (finding.first_nan for finding in findings)):
        name, line = sources[point.source].name, line_of(point.position)
        return {"step": point.step, "earliest_step": earliest, "metric": metric, "source": name, "line": line}
    return None


def _ending(sources: Sequence[Source], attempt: Attempt) -> EndingData:
    ending = attempt.ending
    failure, point = ending.raised or ending.cause, ending.point
    lines = []
    if failure and failure.is_traceback:
        lines = sources[failure.point.source].text.between(failure.start, failure.point.position, _TRACEBACK_LINES)
    return {
        "kind": ending.kind,
        "exception": ending.raised.exception if ending.raised else None,
        "message": (failure.message or None) if failure and not failure.cut_off else None,
        "rank": ending.cause.rank if ending.cause else None,
        "host": ending.cause.host if ending.cause else None,
        "source": sources[point.source].name if point else None,
        "line": line_of(point.position) if point else None,
        "traceback": [line.text for line in lines],
    }


def _attempt(attempt: Attempt) -> AttemptData:
    raised = attempt.ending.raised
    return {
        "first_step": attempt.first.step if attempt.first else None,
        "last_step": attempt.last.step if attempt.last else None,
        "total_steps": attempt.track.total if attempt.track else None,
        "resumed_from": attempt.resumed.path if attempt.resumed else None,
        "ending": (raised.exception if raised else None) or attempt.ending.kind,
    }
