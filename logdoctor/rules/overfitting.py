"""The validation loss worsens while the training loss improves.

## What it detects
The last evaluations all lie well above the best one, beyond their own noise, and training has improved since.

## Why it matters
The final checkpoint is not the best one.

## When it is wrong
Accuracy can go on improving while the validation loss rises. This rule sees only losses.

## What to try
Use the checkpoint of the best evaluation. Stop earlier, regularise, or add data.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logdoctor.model import wording
from logdoctor.model.findings import Advice, Finding, Limits, Moment, Threshold
from logdoctor.model.names import words_of
from logdoctor.model.timeline import Attempt, Series
from logdoctor.model.vocabulary import Role
from logdoctor.rules.common import tips
from logdoctor.rules.common.levels import bounded, is_a_game, judged_loss, median, noise
from logdoctor.rules.common.rule import Rule
from logdoctor.rules.common.tips import Context

THRESHOLDS = {
    "rise": Threshold(0.2, "Share by which the last evaluations exceed the best. Less is common on a plateau."),
    "evaluations": Threshold(3, "How many must follow the best one. Two can be chance."),
}


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    loss, candidates = judged_loss(attempt), attempt.with_role(Role.VAL_LOSS)
    if loss is None or loss.role is not Role.LOSS or not candidates or is_a_game(attempt):
        return
    validation = _per_evaluation(min(candidates, key=lambda series: len(words_of(series.name))).finite, loss)
    values, needed = bounded(validation.value), max(int(limits["evaluations"]), 1)
    if len(values) <= needed:
        return
    best = int(np.argmin(values))
    level = float(values[best]) if len(values) < 20 else median(values[max(best - 1, 0) : best + 2])
    recent = values[-needed:]
    margin = max(
        limits["rise"] * abs(level), 3 * noise(values) if len(values) >= 12 else 0, 0.01 * (float(values[0]) - level)
    )
    if len(values) - best <= needed or median(recent) - level < margin or recent.min() - level < margin / 2:
        return
    then = max(loss.count_before(validation.point(best)._replace(position=int(validation.position[best]) + 1)), 1)
    width = max(min(then // 4, (len(loss) - then) // 2, 200), 1)
    before, after = median(bounded(loss.value[then - width : then])), median(bounded(loss.value[-width:]))
    if after > before - 0.05 * abs(before):
        return
    at_best = validation.point(best)
    at_best = (
        at_best
        if at_best.step is not None or loss.point(then - 1).step is None
        else loss.point(then - 1)._replace(source=at_best.source, position=at_best.position)
    )
    yield Finding(
        severity="warning",
        summary=wording.sentence(
            f"the model overfits: {wording.metric(validation)} was best at {wording.place(at_best)} and rose from "
            f"{wording.number(values[best])} to {wording.number(values[-1])}, while training fell from "
            f"{wording.number(before)} to {wording.number(after)}"
        ),
        moments=(Moment("the best evaluation", at_best), Moment("the last evaluation", validation.point(-1))),
        onset=at_best,
        last_good=validation.point(best + 1)._replace(step=at_best.step),
    )


def _per_evaluation(validation: Series, loss: Series) -> Series:
    """Some trainers print every validation batch."""
    if validation.source != loss.source or not len(validation):
        return validation
    between = np.searchsorted(loss.position, validation.position)
    last = np.append(between[1:] != between[:-1], True)
    if last.all():
        return validation
    counts = np.diff(np.flatnonzero(last), prepend=-1)
    means = np.add.reduceat(bounded(validation.value), np.flatnonzero(last) - counts + 1) / counts
    return replace(validation.take(last), value=means)


def advise(finding: Finding, context: Context) -> Iterator[Advice]:
    if context.checkpoint:
        yield Advice("use-best-checkpoint", f"Use {tips.name_of(context.checkpoint)}, not the last one.")
    elif finding.onset:
        yield Advice(
            "use-best-checkpoint", f"Use the checkpoint nearest {wording.place(finding.onset)}, not the last one."
        )
    yield Advice("regularise", "Stop early on the validation loss, or add data, augmentation or weight decay.")


RULE = Rule("overfitting", __doc__, check, thresholds=THRESHOLDS, checked={Role.VAL_LOSS: "overfitting"}, advise=advise)
