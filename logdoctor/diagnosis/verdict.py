"""Links findings into one story, from cause to symptom, and gives the verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from logdoctor.model import wording
from logdoctor.model.findings import Finding, Kind, Limits, Moment, Trait, Verdict
from logdoctor.model.timeline import Attempt, Point, Timeline
from logdoctor.model.vocabulary import Cause, Role
from logdoctor.rules import RULES

NUMERIC = ("lr-schedule", "grad-explosion", "loss-spike", "loss-divergence", "first-nan", "loss-scale-collapse")
ENDINGS = ("out-of-memory", "killed", "crash", "distributed-failure")
_ORDER = {rule: index for index, rule in enumerate(RULES)}
_SYMPTOMS_OF_BLOWING_UP = ("validation-nan", "overfitting", "not-learning", "slowdown")
_LINK_READINGS = 5


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    findings: tuple[Finding, ...]
    root: Finding | None
    errors: tuple[str, ...]
    rules_off: tuple[str, ...]

    @property
    def problems(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity != "info"]


def judge(timeline: Timeline, limits: Mapping[str, Limits], errors: Sequence[str] = ()) -> Judgement:
    """`limits` holds the thresholds of each rule that is on."""
    errors = [*errors, *timeline.errors]
    findings: list[Finding] = []
    for attempt in timeline.attempts:
        own = _story(attempt, _run_rules(attempt, limits, errors))
        own = [_with_recurrence(finding, findings, timeline) for finding in own]
        findings += own if attempt is timeline.attempts[-1] else [_in_hindsight(f, attempt, timeline) for f in own]

    findings = _without_repeats(_with_inherited_nan(findings, timeline), timeline)
    fatal = [finding for finding in findings if finding.severity == "error"]
    harmful = fatal or [finding for finding in findings if finding.severity == "warning"]
    root = harmful[0] if harmful else None
    by_rule = {(finding.attempt, finding.rule): finding for finding in findings if finding.severity != "info"}
    while root and (cause := by_rule.get((root.attempt, root.caused_by or ""))):
        root = cause
    verdict: Verdict = "failed" if fatal else "degraded" if harmful else "healthy"
    if verdict == "healthy" and (errors or not any(map(_shows_training, timeline.attempts))):
        verdict = "unknown"
    return Judgement(
        verdict,
        tuple(findings),
        root,
        tuple(dict.fromkeys(errors)),
        tuple(rule for rule in RULES if rule not in limits),
    )


def _shows_training(attempt: Attempt) -> bool:
    """A rate or a speed alone cannot tell a live run from a dead one."""
    telling = (Role.LOSS, Role.VAL_LOSS, Role.GRAD_NORM, Role.LOSS_SCALE)
    counts_skips = any(series.name == "skipped" for series in attempt.series)
    return bool(attempt.skips) or counts_skips or any(series.role in telling for series in attempt.series)


def _run_rules(attempt: Attempt, limits: Mapping[str, Limits], errors: list[str]) -> list[Finding]:
    findings = []
    for name, own_limits in limits.items():
        kind = Kind.NUMERIC if name in NUMERIC else Kind.ENDING if name in ENDINGS else Kind.SYMPTOM
        try:
            with np.errstate(all="ignore"):
                findings += [
                    replace(f, rule=name, kind=kind, attempt=attempt.number)
                    for f in RULES[name].check(attempt, own_limits)
                ]
        except Exception as error:  # one rule's fault must not cost the diagnosis
            errors.append(f"The rule {name} raised {type(error).__name__}: {error}")
    return findings


def _story(attempt: Attempt, findings: list[Finding]) -> list[Finding]:
    problems = [finding for finding in findings if finding.severity != "info"]
    by_step = all(f.onset and f.onset.step is not None for f in problems if f.rule in NUMERIC)

    skips_only = any(Trait.FINITE_LOSS in f.traits and f.severity == "error" for f in problems) and any(
        Trait.GRADIENT_FIRST in f.traits for f in problems
    )

    def order(finding: Finding) -> tuple[object, ...]:
        onset = finding.onset or Point(0, 0)
        if finding.rule not in NUMERIC:
            return (1 + (finding.rule in ENDINGS), _ORDER[finding.rule])
        # A NaN that opens the log is older than it looks, and a schedule is wrong before it does harm.
        is_older = finding.rule == "lr-schedule" or (
            finding.rule == "first-nan" and not finding.last_good and finding.earliest_step is None
        )
        # With a finite loss, NaN norms are only the steps that the falling scale skips.
        if skips_only and finding.rule == "first-nan":
            return (0, 2)
        return (
            0,
            not is_older,
            (onset.step or 0,) if by_step else (onset.source, onset.position >> 32),
            _ORDER[finding.rule],
        )

    linked: list[Finding] = []
    for finding in sorted(problems, key=order):
        cause = _cause_of(finding, linked, attempt)
        if cause and _is_only_evidence(finding, cause, attempt):
            linked[linked.index(cause)] = _absorb(cause, finding, attempt)
        else:
            linked.append(replace(finding, caused_by=cause.rule if cause else None))
    dead = any(finding.severity == "error" and finding.rule in NUMERIC for finding in linked)
    return linked + [
        finding for finding in findings if finding.severity == "info" and not (dead and finding.rule in NUMERIC)
    ]


def _cause_of(finding: Finding, earlier: Sequence[Finding], attempt: Attempt) -> Finding | None:
    numeric = [other for other in earlier if other.rule in NUMERIC and Trait.RATE_ZERO not in other.traits]
    lasting = [other for other in numeric if other.until is None and other.severity == "error"]
    if finding.rule in NUMERIC:
        return next((other for other in reversed(numeric) if _leads_into(other, finding, attempt)), None)
    if finding.rule == "validation-nan":
        return next((other for other in numeric if other.rule == "first-nan"), lasting[-1] if lasting else None)
    if finding.rule in _SYMPTOMS_OF_BLOWING_UP:
        return lasting[-1] if lasting else None
    endings = [other for other in earlier if other.is_ending]
    if not finding.is_ending:
        return endings[0] if endings else None
    failure = attempt.ending.cause
    if finding.rule != "crash" or failure is None:
        return None
    if failure.cause in (Cause.SCALE_ZERO, Cause.SCALE_FLOOR) or (failure.exception == "ZeroDivisionError" and lasting):
        return next((other for other in numeric if other.rule == "loss-scale-collapse"), None)
    nan = next(
        (other for other in numeric if other.rule == "first-nan" and (other in lasting or failure.non_finite)), None
    )
    if failure.cause is Cause.DIVERGED:
        return nan or (numeric[-1] if numeric else None)
    is_vague = failure.cause in (Cause.NAN, Cause.WRAPPER, Cause.DEVICE_ASSERT) or (
        failure.cause is Cause.ERROR and not failure.explanation
    )
    return nan if is_vague else None


def _leads_into(cause: Finding, effect: Finding, attempt: Attempt) -> bool:
    if cause.until is None or effect.onset is None or not cause.until.precedes(effect.onset):
        return True
    main = attempt.main
    if main is None or Trait.AT_START in cause.traits:
        return False
    return main.count_before(effect.onset) - main.count_before(cause.until) <= _LINK_READINGS


def _is_only_evidence(finding: Finding, cause: Finding, attempt: Attempt) -> bool:
    return finding.rule in _SYMPTOMS_OF_BLOWING_UP or (finding.rule == "crash" and finding.is_ending)


def _absorb(cause: Finding, symptom: Finding, attempt: Attempt) -> Finding:
    failure = attempt.ending.cause
    if symptom.rule != "crash" or failure is None:
        return replace(cause, moments=(*cause.moments, *symptom.moments[: symptom.rule == "validation-nan"]))
    cited = {moment.point[:2] for moment in cause.moments if moment.point}
    name = failure.exception or ("the traceback" if failure.is_traceback else "the run stops")
    if failure.non_finite or failure.cause is Cause.WRAPPER:
        label = f"{name}: a check for NaN ends the run" if failure.non_finite else "the run exits"
    elif failure.explanation:
        label = f"{name}, a consequence: {failure.explanation.rstrip('.')}"
    else:
        label = f"{name}, probably a consequence"
    point = failure.point
    # Unscaling fails in the step after the last one that was printed.
    if failure.cause is Cause.SCALE_ZERO and point.step is not None and attempt.track and not attempt.track.value[-1]:
        point = point._replace(step=point.step + 1 if attempt.interval == 1 else None)
    moments = () if point[:2] in cited else (Moment(label, point),)
    traits = cause.traits | (symptom.traits & {Trait.CRASH_LOOP})
    return replace(cause, moments=(*cause.moments, *moments), severity="error", is_ending=True, traits=traits)


def _with_recurrence(finding: Finding, earlier: Sequence[Finding], timeline: Timeline) -> Finding:
    """A failure that returns at the same step, or the same place in the epoch, points at the data."""
    here = finding.onset
    if (
        here is None
        or finding.severity == "info"
        or finding.rule not in ("first-nan", "loss-spike", "crash", "out-of-memory")
    ):
        return finding
    slack = timeline.attempts[finding.attempt - 1].interval or 0
    for other in earlier:
        there = other.onset
        if other.rule != finding.rule or there is None or other.severity == "info":
            continue
        if finding.rule != "first-nan" and _how_it_ended(other, timeline) != _how_it_ended(finding, timeline):
            continue
        if here.step and there.step and abs(here.step - there.step) < max(slack, 1) and here.step > slack:
            where = f"the same step ({here.step})"
        elif here.batch and here.batch == there.batch and here.epoch != there.epoch:
            where = f"the same place in the epoch (batch {here.batch})"
        else:
            continue
        detail = f"Attempt {other.attempt} failed at {where}, which points at the data there."
        return replace(finding, details=(*finding.details, detail), traits=finding.traits | {Trait.POINTS_AT_DATA})
    return finding


def _with_inherited_nan(findings: Sequence[Finding], timeline: Timeline) -> list[Finding]:
    """A run that resumes from NaN weights never recovered, so the NaN of the attempt before is still fatal."""
    found = list(findings)
    nans = [index for index, finding in enumerate(found) if finding.first_nan and finding.until is None]
    for later, earlier in pairwise(reversed(nans)):
        attempt = timeline.attempts[found[later].attempt - 1]
        if found[later].severity != "error" or found[later].last_good or attempt.from_scratch:
            break
        detail = f"Attempt {attempt.number} was NaN from its first reading, so it resumed from spoilt weights."
        found[earlier] = replace(found[earlier], severity="error", details=(*found[earlier].details, detail))
    return found


def _how_it_ended(finding: Finding, timeline: Timeline) -> tuple[Cause, str | None] | None:
    failure = timeline.attempts[finding.attempt - 1].ending.cause
    return (failure.cause, failure.exception) if failure and finding.is_ending else None


def _without_repeats(findings: Sequence[Finding], timeline: Timeline) -> list[Finding]:
    """Of the earlier attempts that ended in the same way, the first speaks for the rest."""
    groups: dict[object, list[Finding]] = {}
    for index, finding in enumerate(findings):
        is_repeatable = finding.rule not in NUMERIC and finding.attempt < len(timeline.attempts)
        key = (finding.rule, finding.severity, _how_it_ended(finding, timeline)) if is_repeatable else index
        groups.setdefault(key, []).append(finding)
    return [
        replace(first, summary=f"{first.summary} So it went in {wording.count(len(rest), 'more attempt')}.")
        if rest
        else first
        for first, *rest in groups.values()
    ]


def _in_hindsight(finding: Finding, attempt: Attempt, timeline: Timeline) -> Finding:
    """What ended an earlier attempt did not end the run. A launch that never trained cost nothing."""
    if finding.severity == "info":
        return finding
    summary = f"Attempt {attempt.number} of {len(timeline.attempts)}: {finding.summary}"
    harmless = not attempt.trained and any(later.trained for later in timeline.attempts[attempt.number :])
    if harmless:
        return replace(finding, severity="info", summary=summary, caused_by=None, first_nan=None)
    return replace(finding, severity="warning", summary=wording.sentence(summary))
