"""What to try, given the findings and what the log says about the run. docs/advice.md gives the grounds."""

from logdoctor.diagnosis.advice.context import Advice, Context
from logdoctor.diagnosis.advice.endings import for_ending
from logdoctor.diagnosis.advice.numerics import for_numerics
from logdoctor.diagnosis.advice.slow import for_slow_failure
from logdoctor.diagnosis.verdict import ENDINGS, NUMERIC
from logdoctor.model.findings import Finding

__all__ = ["Advice", "Context", "advise"]

_MOST_STEPS = 4


def advise(finding: Finding, context: Context) -> list[Advice]:
    """Best first."""
    if finding.rule in NUMERIC[1:]:
        steps = for_numerics(finding, context) if finding.severity != "info" else iter(())
    elif finding.rule in ENDINGS:
        steps = for_ending(finding, context) if finding.severity != "info" else iter(())
    else:
        steps = for_slow_failure(finding, context)
    unique: dict[str, Advice] = {}
    for step in steps:
        unique.setdefault(step.id, step)
    return list(unique.values())[:_MOST_STEPS]
