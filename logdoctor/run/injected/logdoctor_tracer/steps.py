"""Numbers the optimizer steps as a training loop does."""

from __future__ import annotations

import weakref

import torch


class StepCounter:
    """Counts from 1. A step that a scaler skips counts, and optimizers that take turns share a step."""

    def __init__(self) -> None:
        self.current = 1
        self.has_optimizer = False
        self._completed = 0
        self._counts: weakref.WeakKeyDictionary[torch.optim.Optimizer, int] = weakref.WeakKeyDictionary()

    def count_update(self, optimizer: torch.optim.Optimizer) -> None:
        # An optimizer that first shows up after the first step takes over from an earlier one.
        start = self._completed if self._completed > 1 else 0
        self._set(optimizer, self._counts.get(optimizer, start) + 1)

    def count_backward(self) -> None:
        """Counts a backward pass as a step, in a loop that updates its weights by hand."""
        self.current += 1

    def resume(self, optimizer: torch.optim.Optimizer) -> None:
        """Goes on from the step in an optimizer's loaded state. Adam keeps one; SGD does not."""
        steps = [
            int(state["step"]) for state in optimizer.state.values() if isinstance(state, dict) and "step" in state
        ]
        if steps:
            self._set(optimizer, max(self._counts.get(optimizer, 0), *steps))

    def _set(self, optimizer: torch.optim.Optimizer, count: int) -> None:
        self._counts[optimizer] = count
        self._completed = max(self._completed, count)
        one_has_yet_to_step = self._completed - 1 in self._counts.values()
        self.current = self._completed if one_has_yet_to_step else self._completed + 1
