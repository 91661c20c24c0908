"""The lowest and highest value of a tensor, computed on its device and fetched later, many at a time."""

from __future__ import annotations

import math
from collections import defaultdict

import torch

_FLOAT_TYPES = frozenset(
    {torch.float16, torch.bfloat16, torch.float32, torch.float64, torch.complex64, torch.complex128}
)


class Range:
    """Both ends are NaN if any value is. On a GPU they read as 0 until they have been fetched."""

    __slots__ = ("high", "low", "on_device")

    def __init__(self, tensor: torch.Tensor) -> None:
        if tensor.is_complex():
            tensor = torch.view_as_real(tensor.resolve_conj())
        if not tensor.is_contiguous():
            # A transposed tensor is contiguous in the order of its strides, which saves aminmax a copy.
            tensor = tensor.permute(sorted(range(tensor.dim()), key=tensor.stride, reverse=True))
        low, high = torch.aminmax(tensor)
        self.on_device: tuple[torch.Tensor, ...] = ()
        self.low = self.high = 0.0
        if tensor.is_cpu:
            # There is nothing to wait for, and tiny tensors that linger among large ones fragment the heap.
            self.low, self.high = low.item(), high.item()
        else:
            self.on_device = (low, high)

    @property
    def is_finite(self) -> bool:
        return math.isfinite(self.low) and math.isfinite(self.high)

    @property
    def worst(self) -> str:
        """The worst value of a range that is not finite: "nan", then "inf", then "-inf"."""
        if math.isnan(self.low) or math.isnan(self.high):
            return "nan"
        return "inf" if self.high == math.inf else "-inf"

    def __str__(self) -> str:
        return f"{self.low:.4g}..{self.high:.4g}"


def is_measurable(tensor: torch.Tensor) -> bool:
    """Returns whether a tensor is dense and holds floating-point values."""
    return (
        tensor.dtype in _FLOAT_TYPES
        and tensor.layout is torch.strided
        and not (tensor.is_meta or tensor.is_nested or isinstance(tensor, torch.nn.parameter.UninitializedTensorMixin))
        and tensor.numel() > 0
    )


def fetch(ranges: list[Range]) -> None:
    """Fills in the ends of ranges. Only this waits for a GPU: once for each device and dtype."""
    groups = defaultdict(list)
    for item in set(ranges):
        if item.on_device:
            low, _ = item.on_device
            groups[low.device, low.dtype].append(item)
    for group in groups.values():
        ends = iter(torch.stack([end for item in group for end in item.on_device]).tolist())
        for item in group:
            item.low, item.high = next(ends), next(ends)
            item.on_device = ()
