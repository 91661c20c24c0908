"""One file per rule: its page, its check, what it can follow from, and its advice. See `common/rule.py`."""

from importlib import import_module
from importlib.util import find_spec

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


def _load(rule_id: str) -> Rule:
    """Returns a listed rule. Raises ImportError unless its entry, its file's name and its own id agree."""
    name = rule_id.replace("-", "_")
    if find_spec(f"{__name__}.{name}") is None:
        raise ImportError(f"logdoctor/rules/__init__.py lists {rule_id!r}, but there is no logdoctor/rules/{name}.py")
    rule: Rule = import_module(f"{__name__}.{name}").RULE
    if rule.id != rule_id:
        raise ImportError(f"logdoctor/rules/{name}.py is listed as {rule_id!r}, but its RULE has the id {rule.id!r}")
    return rule


RULES = {rule_id: _load(rule_id) for rule_id in _IDS}
