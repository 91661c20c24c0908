"""One file per rule: its page, its check, what it can follow from, and its advice. See `common/rule.py`."""

from importlib import import_module

from logdoctor.rules.common.rule import Rule

__all__ = ["RULES", "Rule"]

# Of two findings of one kind that begin together, the one whose rule is listed first is the cause.
_IDS = (
    "lr-schedule",
    "grad-explosion",
    "loss-spike",
    "loss-divergence",
    "first-nan",
    "loss-scale-collapse",
    "score-collapse",
    "not-learning",
    "validation-nan",
    "overfitting",
    "slowdown",
    "out-of-memory",
    "killed",
    "crash",
    "distributed-failure",
)

RULES: dict[str, Rule] = {name: import_module(f"{__name__}.{name.replace('-', '_')}").RULE for name in _IDS}
