"""Where the tracer of `logdoctor run --trace-nan` saw the first harmful non-finite value being made."""

from typing import NamedTuple


class Origin(NamedTuple):
    """docs/run.md describes each field. What the tracer could not tell is None."""

    step: int | None
    phase: str
    operation: str | None
    module: str | None
    tensor: str | None
    file: str | None
    line: int | None
    rank: int | None
    dtype: str | None
    value: str | None
    inputs: tuple[str, ...]
    """The range of each input, as `LOWEST..HIGHEST`."""
