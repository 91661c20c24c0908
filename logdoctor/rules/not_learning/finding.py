"""What the checks of this rule share: the finding, its suspects, and how long a run gets to start learning."""

from enum import Enum, auto

from logdoctor.model import wording
from logdoctor.model.findings import Finding, Moment
from logdoctor.model.timeline import Attempt, Series
from logdoctor.model.vocabulary import Role

FEWEST_READINGS = 3
WARM_UP_STEPS, WARM_UP_EPOCHS = 200, 5


class Suspect(Enum):
    """Where the evidence points. Each has its tip."""

    LABELS = auto()
    RATE_ZERO = auto()
    RATE_TOO_HIGH = auto()
    GRADIENT = auto()
    OPTIMIZER = auto()
    SCORING = auto()
    REWARD = auto()
    PAIRS = auto()
    BALANCE = auto()


def frozen(series: Series, start: int, what: str, *suspects: Suspect, detail: str = "") -> Finding:
    """Returns the finding that the series shows from `start` on. `what` continues a sentence about it."""
    return Finding(
        severity="warning",
        summary=wording.sentence(f"the model is not learning: {wording.metric(series)} {what}"),
        moments=(Moment("from here on", series.point(start)), Moment("the last reading", series.point(-1))),
        onset=series.point(start),
        last_good=series.point(start - 1) if start else None,
        details=(detail,) if detail else (),
        traits=frozenset(suspects),
    )


def finite_norms(attempt: Attempt) -> list[Series]:
    """Returns the finite readings of each grad norm that has any."""
    return [norm.finite for norm in attempt.with_role(Role.GRAD_NORM) if norm.finite]


def outlasts_warm_up(series: Series) -> bool:
    """Whether the counters show that the readings span more steps or epochs than a slow start takes."""
    steps, epochs = series.step[-1] - series.step[0], series.epoch[-1] - series.epoch[0] + 1
    return bool(steps >= WARM_UP_STEPS or epochs >= WARM_UP_EPOCHS)


def may_be_warming_up(attempt: Attempt, series: Series, share: float) -> bool:
    """Whether the rate still rises or, if none is shown, the run is within this share of its planned steps."""
    if rates := [rate for rate in attempt.with_role(Role.LR) if rate.value.any()]:
        return any(rate.value[-1] > rate.value[len(rate) // 2] for rate in rates)
    total = attempt.track.total if attempt.track else None
    return bool(total and series.step[-1] < share * total)
