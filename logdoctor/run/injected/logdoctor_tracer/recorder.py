"""Notes the range of every operation's result, and which earlier results it was computed from.

It keeps no tensor of the job alive and never waits for a device during an operation: ranges pile up on the device
and are fetched together by `settle`.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import torch
from torch.multiprocessing.reductions import StorageWeakRef

from .blame import Call, Origin, Value, assign_origin, likeliest_origin
from .ranges import fetch, is_measurable
from .sites import Site, current_site, is_recomputing

# These two bound the memory of a loop that never reaches a backward pass or an update, such as a long evaluation.
_MOST_UNSETTLED_VALUES = 4096
_MOST_FORWARD_CALLS = 50_000
# Operations that compute nothing although their schema does not call them views. `empty` returns stale memory.
_COMPUTE_NOTHING = ("_unsafe_view", "empty", "new_empty", "resize_", "set_", "record_stream", "_local_scalar_dense")
_NO_SITE = Site(None, None, None)
# Without this counter (torch 2.0), a backward operation cannot be led back to its forward line.
_next_node_number = getattr(torch._C._autograd, "_get_sequence_nr", lambda: 0)


class Operation(NamedTuple):
    name: str
    computes: bool
    is_collective: bool
    written_arguments: list[tuple[int, str]]


@functools.lru_cache(maxsize=4096)
def describe(operator: Any) -> Operation:
    """Returns what the recorder needs to know of a torch operator, from its schema."""
    schema = operator._schema
    namespace, _, name = schema.name.partition("::")
    written = [
        (index, argument.name)
        for index, argument in enumerate(schema.arguments)
        if argument.alias_info is not None and argument.alias_info.is_write
    ]
    is_view = not written and any(result.alias_info is not None for result in schema.returns)
    computes = not (is_view or name.startswith(_COMPUTE_NOTHING) or torch.Tag.inplace_view in operator.tags)
    return Operation(name.replace("_forward", "").strip("_"), computes, "c10d" in namespace, written)


def float_tensors(items: Iterable[object]) -> list[torch.Tensor]:
    """Returns the measurable tensors among items and in their lists."""
    tensors = []
    for item in items:
        if isinstance(item, torch.Tensor):
            if is_measurable(item):
                tensors.append(item)
        elif isinstance(item, (list, tuple)):
            tensors.extend(float_tensors(item))
    return tensors


class _Memory:
    """What is known of one storage. Views share it, so it may hold several values."""

    __slots__ = ("latest", "shared_with_ranks", "storage", "values")

    def __init__(self, storage: torch.UntypedStorage) -> None:
        # A weak reference frees the data but keeps the storage's identity from being given to another.
        self.storage = StorageWeakRef(storage)
        self.values: list[Value] = []
        self.latest: Value | None = None
        self.shared_with_ranks = False


class Recorder:
    def __init__(self) -> None:
        # The last result that a gradient could flow from, since the last backward pass: the loss so far.
        self.last_differentiable: Value | None = None
        self._memories: dict[int, _Memory] = {}
        self._unsettled: list[Value] = []
        self._forward_calls: dict[int, Call] = {}

    def before(self, operation: Operation, arguments: list[object], step: int) -> tuple[Call, list[Value]]:
        """Returns the call that is about to run, and its inputs, which it may overwrite."""
        node = torch._C._current_autograd_node()
        if node is None or is_recomputing():
            return self._before_forward(operation, arguments, step)
        forward = self._forward_calls.get(node._sequence_nr()) if hasattr(node, "_sequence_nr") else None
        if forward is None:
            call = Call(step, "backward", node.name(), _NO_SITE, [])
        else:
            call = Call(step, "backward", forward.operation, forward.site, forward.input_ranges)
        return call, [self._read(tensor, call) for tensor in float_tensors(arguments)]

    def _before_forward(self, operation: Operation, arguments: list[object], step: int) -> tuple[Call, list[Value]]:
        site = current_site()
        arrival = Call(step, "input", None, site, [])
        inputs = [self._read(tensor, arrival) for tensor in float_tensors(arguments)]
        given_minus_inf = any(type(argument) is float and argument == -math.inf for argument in arguments)
        call = Call(step, "forward", operation.name, site, [value.range for value in inputs], given_minus_inf)
        # Autograd has just numbered this call's node. Later calls that need no gradient see the same number.
        self._forward_calls.setdefault(_next_node_number() - 1, call)
        return call, inputs

    def after(self, call: Call, inputs: list[Value], outputs: list[torch.Tensor], differentiable: bool) -> None:
        """Notes the tensors that a call returned or wrote to."""
        for tensor in outputs:
            memory = self._memory_of(tensor)
            value = memory.latest = self._measure(tensor, call, inputs)
            if tensor.numel() * tensor.element_size() >= tensor.untyped_storage().nbytes():
                memory.values = [value]
            else:
                memory.values.append(value)
            # Only a module begins a forward pass. A statistic of the weights, taken between steps, does not.
            if differentiable and (call.site.module is not None or self.last_differentiable is not None):
                self.last_differentiable = value
        if len(self._unsettled) > _MOST_UNSETTLED_VALUES:
            self.settle()
            self._forget_values()

    def share_with_ranks(self, tensors: list[torch.Tensor]) -> None:
        """Notes that a collective is writing to tensors. It runs in the background, so they are not read now."""
        for tensor in tensors:
            memory = self._memory_of(tensor)
            memory.latest = None
            memory.shared_with_ranks = True

    def origin_of(self, tensors: Iterable[object], fallback: Call) -> Origin | None:
        """Returns the origin of what is non-finite in tensors. `fallback` is blamed if no recorded call made it."""
        values = [self._read(tensor, fallback) for tensor in float_tensors(tensors)]
        self.settle()
        return likeliest_origin(values)

    def was_non_finite(self, tensor: torch.Tensor) -> bool:
        """Returns whether a tensor was already non-finite when it was last recorded, as a learnt mask is."""
        return any(value.origin is not None for value in self._memory_of(tensor).values)

    def settle(self) -> None:
        """Fetches the waiting ranges, and gives each non-finite value its origin."""
        values, self._unsettled = self._unsettled, []
        fetch([value.range for value in values])
        for value in values:
            assign_origin(value)

    def end_step(self) -> None:
        """Forgets all but the origins of non-finite values that are still in memory."""
        self.settle()
        self._forget_values()
        self._forward_calls.clear()

    def _forget_values(self) -> None:
        for identity, memory in list(self._memories.items()):
            # One for each place, so that a buffer that is rewritten in parts does not collect them for ever.
            spoilt = {(value.address, value.size): value for value in memory.values if value.origin is not None}
            memory.values = list(spoilt.values())
            memory.latest = None
            if memory.storage.expired() or not (memory.values or memory.shared_with_ranks):
                del self._memories[identity]
        if len(self._forward_calls) > _MOST_FORWARD_CALLS:
            self._forward_calls.clear()

    def _read(self, tensor: torch.Tensor, arrival: Call) -> Value:
        """Returns a tensor's value. It is measured only if it is not just what was last written or read there."""
        memory = self._memory_of(tensor)
        latest = memory.latest
        if latest is not None and latest.size == tensor.numel() and latest.address == tensor.data_ptr():
            return latest
        if memory.shared_with_ranks:
            arrival = arrival._replace(phase="remote")
        memory.latest = self._measure(tensor, arrival, list(memory.values))
        if not memory.values:
            memory.values.append(memory.latest)
        return memory.latest

    def _measure(self, tensor: torch.Tensor, call: Call, sources: list[Value]) -> Value:
        value = Value(tensor, call, sources)
        self._unsettled.append(value)
        return value

    def _memory_of(self, tensor: torch.Tensor) -> _Memory:
        storage = tensor.untyped_storage()
        memory = self._memories.get(storage._cdata)
        if memory is None:
            memory = self._memories[storage._cdata] = _Memory(storage)
        return memory
