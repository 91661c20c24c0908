"""The parts of a report that speak of the whole run: the headline, the cost, and what was and was not checked."""

from collections.abc import Iterator

import numpy as np

from logdoctor.diagnosis.verdict import NUMERIC
from logdoctor.model import wording
from logdoctor.model.findings import Diagnosis
from logdoctor.model.timeline import Attempt, Timeline
from logdoctor.model.vocabulary import Role
from logdoctor.report.schema import Lost
from logdoctor.rules._levels import is_a_game

_CHECKS = (
    (Role.LOSS, "the loss, for NaN, spikes, divergence and standstill", "the training loss"),
    (Role.GRAD_NORM, "the grad norm, for NaN and explosions", "the grad norm"),
    (Role.LOSS_SCALE, "the loss scale, for collapse", ""),
    (Role.VAL_LOSS, "the validation loss, for NaN and overfitting", "a validation loss"),
    (Role.LR, "the learning rate's schedule", "the learning rate"),
)


def headline(timeline: Timeline, diagnosis: Diagnosis) -> str:
    last, root = timeline.attempts[-1], diagnosis.root
    if diagnosis.verdict == "unknown":
        if diagnosis.errors:
            return "Nothing was found, but part of logdoctor failed, so this is no clean bill of health."
        return "No loss or error was recognised in this log. `logdoctor formats LOG` shows what was and was not read."
    if root is None:
        return f"Nothing went wrong in this log. {_how_it_stands(last)}"
    if diagnosis.verdict == "degraded":
        return f"{root.summary} {_how_it_stands(last)}"
    story = [finding for finding in diagnosis.problems if finding.attempt == root.attempt]
    later = [f for f in story if f.severity == "error" and f is not root]
    outcome = next((f for f in later if f.rule == "first-nan"), later[-1] if later else None)
    opens_in_mid_failure = root.rule == "first-nan" and root.earliest_step is None and not root.last_good
    if outcome and outcome.rule == "loss-scale-collapse" and opens_in_mid_failure:
        return outcome.summary
    return f"{root.summary} {outcome.sequel or outcome.summary}" if outcome else root.summary


def _how_it_stands(attempt: Attempt) -> str:
    last, total = attempt.last, attempt.track.total if attempt.track else None
    subject = "It was restarted, and the last attempt" if attempt.previous else "The run"
    where = f" at {wording.place(last)}" if last and last[2:] != (None, None, None) else ""
    if attempt.ending.kind == "finished":
        return f"{subject} finished{where}."
    if last and total and last.step is not None:
        if last.step >= total:
            return f"{subject} reached its last step, {total}."
        where += f" of {total}"
    restarted = "It was restarted, and the" if attempt.previous else "The"
    return f"{restarted} log stops{where} without saying that training finished."


def lost(timeline: Timeline, diagnosis: Diagnosis) -> Lost | None:
    """What was spent after the run was already dead."""
    root = diagnosis.root
    fatal = [
        f
        for f in diagnosis.problems
        if root and f.attempt == root.attempt and f.rule in NUMERIC[3:] and f.until is None
    ]
    steps = [f.onset.step for f in fatal if f.onset and f.onset.step is not None]
    if root is None or not steps:
        return None
    attempt = timeline.attempts[root.attempt - 1]
    track, last = attempt.track, attempt.last
    if not track or not last or last.step is None or last.step <= min(steps):
        return None
    count = last.step - min(steps)
    estimated = any(f.onset_estimated and f.onset and f.onset.step == min(steps) for f in fatal)
    return {"steps": count, "seconds": _seconds(attempt, min(steps), count), "estimated": estimated}


def _seconds(attempt: Attempt, since: int, steps: int) -> float | None:
    track, last = attempt.track, attempt.last
    if track and last and track.step[0] <= since:
        began, ended = attempt.clock(track.point(int(np.argmax(track.step >= since)))), attempt.clock(last)
        # A bar's clock restarts with each epoch.
        if began is not None and ended is not None and ended > began and (ended > 1e8 or track.per_epoch is None):
            return round(ended - began, 1)
    for series in attempt.with_role(Role.STEP_TIME):
        if len(series.finite) and (each := float(np.median(series.finite.value[-5000:]))) > 0 and each < 1e6:
            return round(steps * each * series.unit_seconds, 1)
    return None


def checked(timeline: Timeline) -> list[str]:
    roles = {series.role for attempt in timeline.attempts for series in attempt.series}
    return [what for role, what, _ in _CHECKS if role in roles] + ["tracebacks, kills and restarts"]


def not_in_log(timeline: Timeline, diagnosis: Diagnosis) -> list[str]:
    unknowns = list(dict.fromkeys(text for finding in diagnosis.story for text in finding.unknowns))
    if diagnosis.verdict in ("healthy", "degraded"):
        unknowns += _blind_spots(timeline)
    if diagnosis.rules_off:
        unknowns.append(f"What {wording.listed(diagnosis.rules_off)} would find: turned off in the configuration.")
    return unknowns


def _blind_spots(timeline: Timeline) -> Iterator[str]:
    last = timeline.attempts[-1]
    roles = {series.role for attempt in timeline.attempts for series in attempt.series}
    if missing := [name for role, _, name in _CHECKS if name and role not in roles]:
        yield wording.sentence(f"{wording.listed(missing)}, so {'they were' if missing[1:] else 'it was'} not checked")
    if is_a_game(last):
        yield "How well it learns: adversarial and RL losses wander, so only gross changes count as faults."
    if (last.interval or 1) > 1:
        yield f"The steps between log lines, which are {last.interval} apart."
    if last.ending.kind == "open" and "without saying" in _how_it_stands(last):
        yield "Whether it still runs or was killed. A silent kill would show in stderr, `sacct` or `dmesg`."
