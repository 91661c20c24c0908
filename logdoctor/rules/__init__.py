"""One module per rule. Its name is the rule's id, and its docstring and thresholds are the rule's page."""

from collections.abc import Callable, Iterable, Mapping
from inspect import cleandoc
from types import ModuleType
from typing import NamedTuple

from logdoctor.model.findings import Finding, Limits, Threshold
from logdoctor.model.timeline import Attempt
from logdoctor.rules import (
    crash,
    distributed_failure,
    first_nan,
    grad_explosion,
    killed,
    loss_divergence,
    loss_scale_collapse,
    loss_spike,
    lr_schedule,
    not_learning,
    out_of_memory,
    overfitting,
    slowdown,
    validation_nan,
)


class Rule(NamedTuple):
    id: str
    title: str
    description: str
    thresholds: Mapping[str, Threshold]
    check: Callable[[Attempt, Limits], Iterable[Finding]]

    @property
    def page(self) -> str:
        rows = [f"| `{name}` | {default:g} | {reason} |" for name, (default, reason) in self.thresholds.items()]
        table = "\n\n## Thresholds\n\n| Name | Default | Why |\n|---|---|---|\n" + "\n".join(rows) if rows else ""
        return f"# {self.id}\n\n{self.title}\n\n{self.description}{table}\n"


def _rule(module: ModuleType) -> Rule:
    title, _, description = cleandoc(module.__doc__ or "").partition("\n\n")
    name = module.__name__.rpartition(".")[2].replace("_", "-")
    return Rule(name, title, description, getattr(module, "THRESHOLDS", {}), module.check)


# In the order in which one leads to another.
RULES = {
    rule.id: rule
    for rule in map(
        _rule,
        (
            *(lr_schedule, grad_explosion, loss_spike, loss_divergence, first_nan, loss_scale_collapse),
            *(validation_nan, overfitting, not_learning, slowdown),
            *(out_of_memory, killed, crash, distributed_failure),
        ),
    )
}
