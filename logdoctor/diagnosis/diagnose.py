"""From a timeline to its complete diagnosis."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from logdoctor.diagnosis.advice import advice_for, ranked, safe_before
from logdoctor.diagnosis.checkpoints import last_good_checkpoint, with_checkpoint_remarks
from logdoctor.diagnosis.restarts import across_attempts
from logdoctor.diagnosis.story import link, run_rules
from logdoctor.diagnosis.verdict import root_of, trouble_of, verdict_of
from logdoctor.model.findings import Diagnosis, Finding, Limits
from logdoctor.model.timeline import Timeline
from logdoctor.rules import RULES
from logdoctor.rules.common.tips import Context


def diagnose_timeline(timeline: Timeline, limits: Mapping[str, Limits], errors: Sequence[str] = ()) -> Diagnosis:
    """Returns all that the rules conclude. `limits` holds the thresholds of each rule that is on."""
    findings: list[Finding] = []
    errors = [*errors, *timeline.errors]
    for attempt in timeline.attempts:
        found, raised = run_rules(attempt, limits)
        findings += link(attempt, found)
        errors += raised
    findings = across_attempts(findings, timeline)

    problems = [finding for finding in findings if finding.severity != "info"]
    root = root_of(problems)
    story = [finding for finding in problems if root and finding.attempt == root.attempt]
    trouble = trouble_of(story, root) if root else None
    checkpoint = last_good_checkpoint(timeline, trouble) if trouble else None

    def with_advice(finding: Finding) -> Finding:
        saved = checkpoint if finding in story else None
        context = Context(timeline.attempts[finding.attempt - 1], timeline.options, saved, safe_before(story))
        remarked = with_checkpoint_remarks(finding, timeline) if finding is trouble else finding
        return replace(remarked, advice=advice_for(finding, context))

    advised = {finding: with_advice(finding) for finding in findings}
    return Diagnosis(
        verdict=verdict_of(problems, timeline, errors),
        findings=tuple(advised.values()),
        root=advised[root] if root else None,
        story=tuple(advised[finding] for finding in story),
        trouble=advised[trouble] if trouble else None,
        checkpoint=checkpoint,
        advice=ranked(list(advised.values()), root),
        errors=tuple(dict.fromkeys(errors)),
        rules_off=tuple(rule for rule in RULES if rule not in limits),
    )
