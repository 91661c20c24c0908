"""Reads safetensors files, without torch."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from logdoctor.weights.tensors import Contents, DamagedError, UnreadError, pieces

_READABLE_TYPES = frozenset({"F16", "BF16", "F32", "F64", "C64"})
_WHOLE_NUMBER_TYPES = ("I", "U", "BOOL")


def read_safetensors(path: Path) -> Iterator[Contents]:
    """Yields what each tensor holds. Tensors of a type that numpy lacks raise UnreadError after the others."""
    # Importing ml_dtypes teaches numpy bfloat16.
    import ml_dtypes  # noqa: F401
    from safetensors import SafetensorError, safe_open

    unreadable_types = set()
    try:
        with safe_open(path, framework="numpy") as file:
            for name in file.keys():  # noqa: SIM118 (the file is not iterable)
                tensor = file.get_slice(name)
                dtype, shape = tensor.get_dtype(), tensor.get_shape()
                contents = Contents(name, math.prod(shape))
                if dtype in _READABLE_TYPES:
                    for index in pieces(shape):
                        values = tensor[index] if index else file.get_tensor(name)
                        # numpy computes slowly in 16 bits.
                        contents.add(values.astype(np.promote_types(values.dtype, np.float32), copy=False))
                elif not dtype.startswith(_WHOLE_NUMBER_TYPES):
                    unreadable_types.add(dtype)
                yield contents
    except SafetensorError as error:
        raise DamagedError(f"it is cut off or corrupt ({error})") from error
    if unreadable_types:
        raise UnreadError(f"its tensors of type {', '.join(sorted(unreadable_types))} cannot be examined")
