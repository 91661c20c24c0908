"""Keeps the gradients of `prod` and `cumprod` exactly as they are without the tracer.

Under any dispatch mode torch computes these two by another formula, which rounds differently. So the mode is lifted
while their nodes run, and each node is recorded as one operation.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode, _pop_mode, _push_mode

OPERATIONS = ("prod", "cumprod")
_NODES = ("ProdBackward", "CumprodBackward")


def lift_mode(losses: list[torch.Tensor], mode: TorchDispatchMode, record: Callable[[Any, Any], None]) -> None:
    """Makes the product nodes behind losses run without the mode, and pass their results and inputs to `record`."""
    lifted = []

    def before(_: object) -> None:
        if _get_current_dispatch_mode() is mode:
            lifted.append(_pop_mode())

    def after(results: object, inputs: object) -> None:
        if lifted:
            record(results, inputs)
            _push_mode(lifted.pop())

    for node in _graph(losses):
        if node.name().startswith(_NODES):
            node.register_prehook(before)
            node.register_hook(after)


def _graph(losses: list[torch.Tensor]) -> Iterator[Any]:
    waiting = [loss.grad_fn for loss in losses]
    seen = set()
    while waiting:
        node = waiting.pop()
        if node is not None and node not in seen:
            seen.add(node)
            yield node
            waiting += [earlier for earlier, _ in node.next_functions]
