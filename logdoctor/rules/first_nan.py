"""A training loss or grad norm is NaN or infinite for real: printed, masked, or caught by a guard.

## What it detects
The first harmful non-finite value, which value went first, and the range of steps in which it began. A loss is
harmful even once. A grad norm is harmful if it persists, if every update is skipped for it, or if it ends a log that
shows no sign of a loss scaler. A NaN that the run trained on from does not date a later one that lasts.

## Why it matters
Once a NaN reaches the weights they never recover, yet most trainers go on printing and saving checkpoints.

## When it is wrong
A log that stops on one NaN grad norm may have been cut at a step that a silent scaler skipped.

## What to try
Resume from before the earliest possible step. Leave fp16 if the run used it. After a sudden NaN look at the batch;
after a build-up lower the learning rate.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from logdoctor.model import wording
from logdoctor.model.findings import Advice, Finding, FirstNan, Kind, Limits, Moment, Threshold, Trait
from logdoctor.model.timeline import Attempt, Point
from logdoctor.model.vocabulary import Average, PolicyMetric, Role
from logdoctor.rules.common import tips, traced
from logdoctor.rules.common.lead_up import Approach, lead_up
from logdoctor.rules.common.links import Timing
from logdoctor.rules.common.non_finite import (
    Sighting,
    fatal_sightings,
    harmful_sightings,
    has_lasted,
    is_outside_the_total,
    note,
)
from logdoctor.rules.common.rule import Rule
from logdoctor.rules.common.tips import Context
from logdoctor.stats.stretches import tail_start

THRESHOLDS = {
    "persistence": Threshold(
        3,
        "Non-finite norms in a row, over three times as many steps, that a scaler no longer explains. "
        "Good runs skipped seven steps in a row.",
    ),
    "startup_steps": Threshold(40, "A scaler that starts at 2^32 skips about 20 steps before it finds a scale."),
    "build_up": Threshold(
        10, "Times its earlier level that the loss or norm must reach just before the NaN to count as a build-up."
    ),
}
_FIRST_STEPS = 25
"""A NaN this early cannot be a slow divergence."""
_MOST_TERMS_NAMED = 4
_SINGULAR_AT_ZERO = {"Log", "Sqrt", "Rsqrt", "Div", "Pow", "Reciprocal", "Std", "Atan", "Norm", "LinalgVectorNorm"}
_CHECK_INPUTS = Advice(
    "check-inputs",
    "Check that the first batches and the initial weights are finite, with the library versions that the project pins.",
)
_SAMPLE_MORE = Advice(
    "sample-more",
    "Sample at least two completions for each prompt: the spread of the rewards is NaN, as that of a single "
    "completion is, and the advantages are divided by it.",
)
_NOT_JUDGED = (
    "It is not known as a loss or a grad norm, so it was not judged. If it is one, give it that role in logdoctor.toml."
)


class _Clue(Enum):
    GRADIENT_FIRST = auto()
    OPERATION_NAMED = auto()
    GROUP_OF_ONE = auto()


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    sightings = harmful_sightings(attempt, limits)
    if not sightings:
        yield from filter(None, (_skipped_steps(attempt), _unknown_metric(attempt), _unused_term(attempt)))
        return
    finding = _finding(attempt, sightings, limits)
    if fatal := fatal_sightings(attempt, sightings, limits):
        finding = _after_a_lone_nan(_finding(attempt, fatal, limits), finding)
    guards = sorted(attempt.guards, key=lambda guard: guard.point.step or 0)
    yield next((traced.with_origin(finding, guard, guard.origin) for guard in guards if guard.origin), finding)


def _after_a_lone_nan(fatal: Finding, lone: Finding) -> Finding:
    """Returns the fatal finding with the earlier NaN, which is still the run's first, as part of its story."""
    assert lone.onset is not None
    detail = f"There was an earlier one at {wording.place(lone.onset)}, but the run trained on from it."
    return replace(
        fatal,
        moments=(Moment("an earlier non-finite value, which passed", lone.onset), *fatal.moments),
        details=(*fatal.details, detail),
        first_nan=lone.first_nan,
    )


def _finding(attempt: Attempt, sightings: Sequence[Sighting], limits: Limits) -> Finding:
    # The step by which it had certainly happened comes from the earliest line, even where a later one has a number.
    first = next((s for s in sightings if s.point.step is None and s.point.precedes(sightings[0].point)), sightings[0])
    recovered = all(sighting.until for sighting in sightings)
    earliest = _earliest_step(attempt, first)
    follower = _loss_that_followed(first, sightings)
    until = max((s.until for s in sightings if s.until), key=lambda point: point.place) if recovered else None
    traits, how_it_came = _lead_up(attempt, first, limits["build_up"])
    several_ranks = len({series.rank for series in attempt.series} - {None}) > 1
    rank = first.rank if several_ranks or first.guard else None
    return Finding(
        severity="warning" if recovered else "error",
        summary=_summary(first, follower, earliest, until, rank),
        moments=tuple(_moments(first, follower, earliest, until)),
        onset=first.point,
        onset_estimated=bool(first.series and first.series.approximate_steps),
        until=until,
        last_good=first.last_good,
        earliest_step=earliest,
        rank=rank,
        details=(*_what_broke(attempt, first, sightings), *how_it_came, *_circumstances(attempt, first, recovered)),
        unknowns=tuple(_unknowns(attempt, first, earliest)),
        traits=frozenset([*traits, *_clues(attempt, first)]),
        first_nan=FirstNan(first.point, earliest, first.metric),
    )


def _loss_that_followed(first: Sighting, sightings: Sequence[Sighting]) -> Sighting | None:
    """Returns the first printed NaN loss, if the gradients went before it."""
    losses = [sighting for sighting in sightings if sighting.role is Role.LOSS and not sighting.guard]
    return losses[0] if losses and first.role is Role.GRAD_NORM else None


def _moments(first: Sighting, follower: Sighting | None, earliest: int | None, until: Point | None) -> Iterator[Moment]:
    if first.last_good:
        yield Moment("still finite", first.last_good)
    label = _label(first, opens_log=earliest is None and not first.last_good)
    is_upper_bound = first.guard and first.point.step is not None and earliest not in (None, first.point.step)
    yield Moment(f"{label}, at this step or before" if is_upper_bound else label, first.point)
    if follower and follower.point.step != first.point.step:
        yield Moment(_label(follower, opens_log=False), follower.point)
    if until and until != first.point:
        yield Moment("finite again", until)


def _earliest_step(attempt: Attempt, first: Sighting) -> int | None:
    """Returns the first step at which the NaN can have appeared, or None if the log sets no bound."""
    step, guard, known = first.point.step, first.guard, first.last_good
    if guard and guard.exact:
        return step
    if known is None and guard and attempt.track:
        before = attempt.track.count_before(first.point._replace(step=None))
        known = attempt.track.point(before - 1) if before else None
    if known is None:
        return None if step is None else _start_of_attempt(attempt, step)
    if known.step is None:
        return None
    earliest = max(known.step + 1, guard.means.first_possible_step if guard else 0)
    return earliest if step is None else min(earliest, step)


def _start_of_attempt(attempt: Attempt, step: int) -> int | None:
    """Returns where training began, if the log shows that, for a NaN at this step with no good reading before it."""
    if attempt.resumed and attempt.resumed.point.step is not None and attempt.first:
        return min(attempt.resumed.point.step + 1, step) if attempt.first.step == step else None
    if step <= 1:
        return step
    return 0 if attempt.from_scratch and attempt.started else None


def _at_same_step(one: Point, other: Point) -> bool:
    return (one.step, one.epoch, one.batch) == (other.step, other.epoch, other.batch)


def _label(sighting: Sighting, opens_log: bool) -> str:
    if sighting.guard:
        return f"a check finds {sighting.name} not finite"
    shown = " in its running mean" if sighting.in_mean else ", printed as a number" if sighting.hidden else ""
    return f"{sighting.name} is {'already ' if opens_log else ''}{sighting.word}{shown}"


def _summary(
    first: Sighting, follower: Sighting | None, earliest: int | None, until: Point | None, rank: int | None
) -> str:
    step, where = first.point.step, wording.place(first.point)
    on_rank = "" if rank is None else f" on rank {rank}"
    if step is not None and earliest is not None:
        when = f"at step {step}" if earliest == step else f"between steps {earliest} and {step}"
        text = f"{first.name} became {first.word}{on_rank} {when}"
    elif first.guard:
        good = first.last_good
        when = f"after {wording.place(good)}" if good and good.has_counters else f"at {where}"
        text = f"{first.name} became NaN{on_rank}, caught {when}"
    elif first.last_good:
        text = f"{first.name} became {first.word}{on_rank} at {where}"
    else:
        text = f"{first.name} was already {first.word}{on_rank} at {where}, its first reading in this log"
    if follower and not _at_same_step(follower.point, first.point):
        text += f", and {follower.name} at {wording.place(follower.point)}"
    if until == first.point:
        text += "; that update was skipped"
    elif until:
        text += f"; it was finite again from {wording.place(until)}"
    return wording.sentence(text)


def _clues(attempt: Attempt, first: Sighting) -> Iterator[_Clue]:
    if first.role is Role.GRAD_NORM:
        yield _Clue.GRADIENT_FIRST
    if first.guard and first.guard.is_backward_node:
        yield _Clue.OPERATION_NAMED
    if _has_no_spread(attempt):
        yield _Clue.GROUP_OF_ONE


def _lead_up(attempt: Attempt, first: Sighting, build_up: float) -> tuple[list[Enum], list[str]]:
    """Returns the traits and the sentences that say how the NaN came."""
    if attempt.from_scratch and (first.last_good is None or (first.point.step or np.inf) <= _FIRST_STEPS):
        return [Trait.AT_START], ["It came within the first steps, too early to be a slow divergence."]
    found = lead_up(attempt, first.point, build_up)
    return ([found.approach], [found.sentence]) if found else ([], [])


def _has_no_spread(attempt: Attempt) -> bool:
    """Whether the spread of the rewards is NaN from the start, although the rewards themselves are finite."""
    spreads = [series for series in attempt.series if series.policy_metric is PolicyMetric.REWARD_SPREAD]
    rewards = [series for series in attempt.series if series.policy_metric is PolicyMetric.REWARD]
    return any(np.isnan(s.value).all() for s in spreads) and any(np.isfinite(s.value[0]) for s in rewards)


def _what_broke(attempt: Attempt, first: Sighting, sightings: Sequence[Sighting]) -> Iterator[str]:
    masked = any(sighting.hidden and sighting.role is Role.LOSS for sighting in sightings)
    if masked:
        yield "The trainer leaves NaN losses out of its mean, so a loss of 0 here means NaN, not success."
    elif first.hidden:
        yield "The trainer prints a non-finite grad norm as an ordinary number."
    shows_that_step = first.series and (first.series.average is Average.INSTANT or not first.last_good)
    if first.role is Role.GRAD_NORM and shows_that_step and not masked:
        yield "The loss of that step was still finite, so the backward pass broke first."
        if attempt.has_scaler is False and any(sighting.role is Role.LOSS for sighting in sightings):
            unskipped = "No loss scaler was there to skip the step"
            yield f"{unskipped}, and clipping does not remove a NaN, so it went into the weights."
    yield from _which_terms(attempt, first, sightings)


def _which_terms(attempt: Attempt, first: Sighting, sightings: Sequence[Sighting]) -> Iterator[str]:
    terms = [s.metric for s in sightings if s.role is Role.LOSS and s.series and _at_same_step(s.point, first.point)]
    others = {series.name for series in attempt.with_role(Role.LOSS)} - set(terms)
    if terms and others and first.role is Role.LOSS and len(set(terms)) <= _MOST_TERMS_NAMED:
        yield f"Only {wording.listed(dict.fromkeys(terms))} went at first; the other loss terms were still finite."


def _circumstances(attempt: Attempt, first: Sighting, recovered: bool) -> Iterator[str]:
    if first.guard and not first.last_good and attempt.from_scratch:
        idle = first.guard.means.first_possible_step
        yield "No finite loss was ever shown." + (f" Steps 0 to {idle - 1} only initialise layers." if idle else "")
    if first.skips:
        yield f"Each of the last {wording.count(first.skips, 'update')} was skipped, so the weights stand still."
    if first.in_mean:
        yield "No printed value is NaN, but the epoch's running mean is, so a step between the lines was."
    elif recovered and attempt.has_scaler:
        yield "The loss scaler skipped those updates, so the weights were spared."


def _unknowns(attempt: Attempt, first: Sighting, earliest: int | None) -> Iterator[str]:
    if first.last_good is None and earliest is None and not first.guard:
        more = "" if attempt.skips else " Include the lines from before this excerpt."
        yield f"The step at which the NaN began.{more}"
    elif earliest != first.point.step or earliest is None:
        yield "The exact step of the NaN. Log every step to see it."
    missing = "" if attempt.with_role(Role.GRAD_NORM) else "the grad norm and "
    if not (first.guard and first.guard.is_backward_node):
        yield f"Which operation made the NaN. Next time log {missing}each loss term."


def _skipped_steps(attempt: Attempt) -> Finding | None:
    for norm in attempt.with_role(Role.GRAD_NORM):
        if bad := norm.take(~np.isfinite(norm.value)):
            summary = f"{wording.count(len(bad), 'non-finite grad norm')} did no harm"
            return note(f"{summary}: under mixed precision such a step is skipped.", "a skipped step", bad.point(0))
    return None


def _unknown_metric(attempt: Attempt) -> Finding | None:
    for other in attempt.with_role(Role.OTHER):
        if not other.is_score and 0 < (first := tail_start(np.isnan(other.value))) <= len(other) - 3:
            label, point = f"{other.name} is NaN", other.point(first)
            return note(f"{label} from {wording.place(point)} on. {_NOT_JUDGED}", label, point)
    return None


def _unused_term(attempt: Attempt) -> Finding | None:
    for loss in attempt.with_role(Role.LOSS):
        if (bad := loss.take(~np.isfinite(loss.value))) and is_outside_the_total(attempt, loss):
            label, harmless = f"{loss.name} is NaN", "the total loss is finite, so it is not trained on"
            return note(f"{label} in {wording.count(len(bad), 'reading')}, but {harmless}.", label, bad.point(0))
    return None


def advise(finding: Finding, context: Context) -> Iterator[Advice]:
    if finding.first_nan and finding.first_nan.origin:
        yield from traced.advice_on(finding.first_nan.origin)
        yield from tips.resume_before_trouble(finding, context)
        return
    yield from tips.resume_before_trouble(finding, context)
    traits = finding.traits
    if finding.until:
        yield tips.inspect_data(finding)
        return
    if _Clue.GROUP_OF_ONE in traits:
        yield _SAMPLE_MORE
    if traits & {Approach.BUILD_UP, Approach.RATE_RISING}:
        yield tips.lower_rate(finding, context)
    if _Clue.OPERATION_NAMED in traits and finding.first_nan:
        yield _guard_the_operation(finding.first_nan.metric)
    if context.uses_fp16:
        yield tips.leave_fp16(context)
    if traits & {Approach.SUDDEN, Approach.RATE_RISING}:
        yield tips.inspect_data(finding)
    if Approach.BUILD_UP in traits:
        yield tips.clip(context)
    elif _Clue.OPERATION_NAMED not in traits:
        yield tips.find_operation(context)
    if Trait.AT_START in traits and not finding.last_good:
        yield _CHECK_INPUTS
    if context.precision is None:
        fix = f"If it is fp16, try bf16 or fp32{context.option('bf16', 'fp32')}."
        yield Advice("check-precision", f"The log does not show the precision. {fix}")
    if not traits & {Approach.SUDDEN, Trait.AT_START} and not context.attempt.skips:
        yield tips.lower_rate(finding, context)


def _guard_the_operation(node: str) -> Advice:
    if node.partition("Backward")[0].rstrip("0123456789") in _SINGULAR_AT_ZERO:
        remedy = "keep its input away from 0 with a small epsilon or a clamp"
    else:
        remedy = "print the range of its inputs, since it may only be the first to meet a NaN or an overflow"
    return Advice("guard-operation", f"Find the call behind {node} in the traceback of the forward pass, and {remedy}.")


def timing(finding: Finding, problems: Sequence[Finding]) -> Timing:
    """Beside a finite loss, NaN norms are only the steps that a falling scale skips. A NaN that opens a log is old."""
    only_skips = any(Trait.FINITE_LOSS in other.traits and other.severity == "error" for other in problems)
    if only_skips and _Clue.GRADIENT_FIRST in finding.traits:
        return Timing.AFTER_THE_REST
    return Timing.BEFORE_THE_REST if finding.predates_log else Timing.AT_ONSET


RULE = Rule(
    "first-nan",
    __doc__,
    check,
    thresholds=THRESHOLDS,
    kind=Kind.NUMERIC,
    checked={Role.LOSS: "NaN", Role.GRAD_NORM: "NaN"},
    timing=timing,
    is_certain=has_lasted,
    wastes_steps=True,
    can_come_from_data=True,
    advise=advise,
)
