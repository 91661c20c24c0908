"""Follows the training loop, and speaks when a non-finite value does harm."""

from __future__ import annotations

import contextlib
import platform
from collections.abc import Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import _get_current_dispatch_mode

from . import products
from .blame import Call, Origin
from .lines import say, say_origin
from .mode import RecordingMode
from .ranges import Range, fetch
from .recorder import Operation, Recorder, float_tensors
from .sites import current_site
from .steps import StepCounter

# Halving this often takes the usual first scale of 65536 to 0.002. No run that recovers searches so far.
_SKIPS_WITHOUT_RECOVERY = 25


class Tracer:
    """Traces from `first_step` until it has found one origin, meets what it cannot trace, or fails."""

    def __init__(self, first_step: int) -> None:
        self.first_step = first_step
        self.steps = StepCounter()
        self.recorder = Recorder()
        self.has_begun = False
        self.has_stopped = False
        self.is_recording = False
        self.has_seen_product = False
        self._mode = RecordingMode(self)
        self._mode_is_entered = False
        self._skipped: list[Origin] = []

    @property
    def is_tracing(self) -> bool:
        return self.has_begun and not self.has_stopped and self.steps.current >= self.first_step

    def begin(self) -> None:
        """Announces the tracer when a process first shows that it trains. Launchers and data loaders never do."""
        if not (self.has_begun or self.has_stopped):
            self.has_begun = True
            say("trace on", from_step=self.first_step, torch=torch.__version__, python=platform.python_version())

    def stop(self, reason: str) -> None:
        if not self.has_stopped:
            say("trace stopped", step=self.steps.current, reason=reason)
            self.stop_silently()

    def stop_silently(self) -> None:
        self.has_stopped = True
        self.is_recording = False
        self.recorder = Recorder()

    def fail(self, error: Exception) -> None:
        self.stop(f"the tracer failed with {error!r}")

    def set_recording(self, wanted: bool) -> None:
        """Starts or stops recording. An idle mode leaves torch's stack, where it would still cost time."""
        self.is_recording = wanted and self.is_tracing
        # Modes must leave in the order that they came, so nothing moves while the job has one of its own.
        innermost = _get_current_dispatch_mode()
        if self.is_recording and not self._mode_is_entered and innermost is None:
            self._mode.__enter__()
            self._mode_is_entered = True
        elif not self.is_recording and innermost is self._mode:
            self._mode.__exit__(None, None, None)
            self._mode_is_entered = False

    @contextlib.contextmanager
    def own_work(self, record_afterwards: bool = True) -> Iterator[None]:
        """Runs the tracer's own code unrecorded. If that fails, the tracer stops and the job goes on."""
        self.set_recording(False)
        try:
            with torch.no_grad():
                yield
        except Exception as error:
            self.fail(error)
        self.set_recording(record_afterwards)

    def check_loss(self, losses: object) -> None:
        self.recorder.last_differentiable = None
        self._report(self._origin_of([losses], "input"), reached="loss")

    def prepare_backward(self, losses: object) -> None:
        if self.has_seen_product and self.is_tracing:
            self.has_seen_product = False
            products.lift_mode(float_tensors([losses]), self._mode, self._record_product_node)

    def _record_product_node(self, results: object, gradients: object) -> None:
        operation = Operation("prod", computes=True, is_collective=False, written_arguments=[])
        try:
            with torch.no_grad():
                call, inputs = self.recorder.before(operation, [gradients], self.steps.current)
                self.recorder.after(call, inputs, float_tensors([results]), differentiable=False)
        except Exception as error:
            self.fail(error)

    def check_gradients(self, optimizer: torch.optim.Optimizer) -> None:
        """Checks the gradients that an optimizer is about to apply."""
        self._report(self._origin_of(_gradients(optimizer), "backward"), reached="gradients")

    def check_weights(self, optimizer: torch.optim.Optimizer) -> None:
        """Checks the weights after an update. Its operations, which outnumber the model's, are not recorded."""
        if not self.is_tracing:
            return
        self._skipped.clear()
        weights = [weight for weight in float_tensors(_parameters(optimizer)) if weight.grad is not None]
        ranges = {weight: Range(weight) for weight in weights}
        fetch(list(ranges.values()))
        for weight, values in ranges.items():
            if not values.is_finite and not self.recorder.was_non_finite(weight):
                gradient_ranges = [Range(gradient) for gradient in float_tensors([weight.grad])]
                fetch(gradient_ranges)
                name = f"{type(optimizer).__name__}.step"
                call = Call(self.steps.current, "optimizer", name, current_site(), gradient_ranges)
                self._report(Origin(call, values.worst, weight.dtype, weight.data_ptr()), reached="weights")
                return

    def check_skipped_step(self, optimizer: torch.optim.Optimizer) -> None:
        """Notes why a scaler skipped a step, and reports that once the scaler is evidently not recovering."""
        origin = self._origin_of(_gradients(optimizer), "backward")
        if origin is None:
            return
        self._skipped.append(origin)
        if len(self._skipped) >= _SKIPS_WITHOUT_RECOVERY:
            # The first skips may be plain overflows. What is left at the lowest scale is the fault.
            first_alike = next(earlier for earlier in self._skipped if earlier.call.site == origin.call.site)
            self._report(first_alike, reached="scaler")

    def end_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.is_tracing:
            self.recorder.end_step()
        self.steps.count_update(optimizer)

    def finish(self) -> None:
        """Reports a forward pass that the job abandoned with a NaN, as a guard does, or else that nothing was found."""
        if not self.has_begun or self.has_stopped:
            return
        self.recorder.settle()
        last = self.recorder.last_differentiable
        if last is not None and not last.is_mask:
            self._report(last.origin, reached="exit")
        if not self.has_stopped:
            last_step = self.steps.current - 1
            say("trace ended", last_step=last_step, steps_traced=max(0, last_step - self.first_step + 1))

    def _origin_of(self, tensors: list[Any], phase: str) -> Origin | None:
        if not self.is_tracing:
            return None
        return self.recorder.origin_of(tensors, Call(self.steps.current, phase, None, current_site(), []))

    def _report(self, origin: Origin | None, reached: str) -> None:
        if origin is None:
            return
        if origin.call.phase == "remote":
            self.stop("a non-finite value came from an exchange with other ranks")
        else:
            say_origin(origin, reached)
            self.stop_silently()


def _parameters(optimizer: torch.optim.Optimizer) -> list[torch.Tensor]:
    return [parameter for group in optimizer.param_groups for parameter in group["params"]]


def _gradients(optimizer: torch.optim.Optimizer) -> list[torch.Tensor | None]:
    return [parameter.grad for parameter in _parameters(optimizer)]
