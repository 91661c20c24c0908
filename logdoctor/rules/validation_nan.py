"""The validation loss is NaN or infinite while training is not.

## What it detects
Any non-finite validation loss. If the training loss is NaN too, this is only evidence for `first-nan`.

## Why it matters
Early stopping and best-model saving stop working, usually without a word.

## When it is wrong
If the log shows no training loss, the weights may be NaN as well.

## What to try
Find the validation sample that gives NaN: an empty one, or one with every label masked. Evaluate in fp32.
"""

from collections.abc import Iterator

import numpy as np

from logdoctor.model import wording
from logdoctor.model.findings import Finding, Limits, Moment, Trait
from logdoctor.model.timeline import Attempt
from logdoctor.model.vocabulary import Role
from logdoctor.timeline.series import is_total


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    broken = [series for series in attempt.with_role(Role.VAL_LOSS) if not np.isfinite(series.value).all()]
    if not broken:
        return
    series = min(broken, key=lambda s: (int(s.position[np.argmin(np.isfinite(s.value))]) >> 32, not is_total(s.name)))
    bad = ~np.isfinite(series.value)
    first, onset = int(np.argmax(bad)), series.point(int(np.argmax(bad)))
    share = (
        "at every evaluation"
        if bad.all() and len(bad) > 1
        else f"{'from' if bad[first:].all() else 'at'} {wording.place(onset)}"
    )
    finite = [other.finite for other in attempt.with_role(Role.VAL_LOSS) if other.name == series.name]
    earlier = [other.point(count - 1) for other in finite if (count := other.count_before(onset))]
    training = ", while the training loss stayed finite" if attempt.loss else ""
    yield Finding(
        severity="warning",
        summary=wording.sentence(
            f"{wording.metric(series)} was {wording.number(abs(series.value[first]))} {share}{training}"
        ),
        moments=(Moment(f"{wording.metric(series)} is not finite", onset),),
        onset=onset,
        until=None if bad[-1] else series.point(-1),
        last_good=max(earlier, key=lambda point: point[:2], default=None),
        unknowns=() if attempt.loss else ("Whether the weights are NaN too.",),
        traits=frozenset({Trait.AT_START} if not first else ()),
    )
