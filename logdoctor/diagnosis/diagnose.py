"""From a timeline to its complete diagnosis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from logdoctor.diagnosis.advice import Context, advise
from logdoctor.diagnosis.checkpoints import last_good_checkpoint
from logdoctor.diagnosis.verdict import judge
from logdoctor.model.findings import Advice, Diagnosis, Finding, Kind, Limits
from logdoctor.model.timeline import Saved, Timeline

_MOST_ADVICE = 4


def diagnose_timeline(timeline: Timeline, limits: Mapping[str, Limits], errors: Sequence[str] = ()) -> Diagnosis:
    """Returns all that the rules conclude. `limits` holds the thresholds of each rule that is on."""
    judgement = judge(timeline, limits, errors)
    root = judgement.root
    story = [finding for finding in judgement.problems if root and finding.attempt == root.attempt]
    trouble = _trouble(story, root)
    saved = last_good_checkpoint(timeline, trouble) if trouble else None
    advised = {
        id(finding): replace(finding, advice=tuple(advise(finding, _context(timeline, finding, story, saved))))
        for finding in judgement.findings
    }
    return Diagnosis(
        verdict=judgement.verdict,
        findings=tuple(advised.values()),
        root=advised.get(id(root)),
        story=tuple(advised[id(finding)] for finding in story),
        trouble=advised.get(id(trouble)),
        checkpoint=saved,
        advice=_ranked(list(advised.values()), root),
        errors=judgement.errors,
        rules_off=judgement.rules_off,
    )


def _trouble(story: Sequence[Finding], root: Finding | None) -> Finding | None:
    """The finding that a good checkpoint must precede: an estimate can reach back before the root's first line."""
    if root is None or root.kind is not Kind.NUMERIC:
        return root
    dated = [f for f in story if f.onset_estimated and f.earliest_step is not None and f.severity == "error"]
    return dated[0] if dated else root


def _context(timeline: Timeline, finding: Finding, story: Sequence[Finding], saved: Saved | None) -> Context:
    bounds = [
        f.earliest_step for f in story if f.kind is Kind.NUMERIC and f.until is None and f.earliest_step is not None
    ]
    bounds += [
        f.last_good.step + 1
        for f in story
        if f.kind is Kind.NUMERIC and f.until is None and f.last_good and f.last_good.step is not None
    ]
    in_story = any(finding is other for other in story)
    attempt = timeline.attempts[finding.attempt - 1]
    return Context(attempt, timeline.options, saved if in_story else None, min(bounds, default=None))


def _ranked(findings: Sequence[Finding], root: Finding | None) -> tuple[Advice, ...]:
    """The best step for each finding comes before anyone's third."""
    steps: dict[str, str] = {}
    ranked = [
        (finding.severity == "info", max(place - (own[0].id == "resume-from-checkpoint"), 0), index, place, step)
        for index, (finding, own) in enumerate((f, f.advice) for f in findings)
        for place, step in enumerate(own)
        if root is None or finding.attempt == root.attempt
    ]
    for *_, step in sorted(ranked):
        steps.setdefault(step.id, step.text)
    ordered = sorted(
        list(steps)[:_MOST_ADVICE],
        key=lambda name: name != "resume-from-checkpoint" or not (root and root.kind is Kind.NUMERIC),
    )
    return tuple(Advice(name, steps[name]) for name in ordered)
