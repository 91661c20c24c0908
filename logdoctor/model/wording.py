"""Numbers, places and lists in the words of a report."""

import math
from collections.abc import Iterable

from logdoctor.model.names import names_validation, words_of
from logdoctor.model.position import line_of
from logdoctor.model.timeline import Point, Series
from logdoctor.model.vocabulary import Role


def number(value: float) -> str:
    if math.isnan(value):
        return "NaN"
    if math.isinf(value):
        return "inf" if value > 0 else "-inf"
    if 1000 <= abs(value) < 1e6:
        return f"{value:.0f}"
    if 0 < abs(value) < 1e-319:
        return repr(float(value))
    mantissa, _, exponent = f"{value:.3g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def non_finite(value: float) -> str:
    """Returns `NaN` or `infinite`, whichever the value is."""
    return "infinite" if math.isinf(value) else "NaN"


def count(amount: float, noun: str) -> str:
    return f"{amount:,.0f} {noun}" + ("" if amount == 1 else "s")


def times(factor: float) -> str:
    if factor < 10:
        return f"{factor:.1f} times"
    rounded = float(f"{factor:.2g}")
    return f"{rounded:,.0f} times" if factor < 1e6 else f"{number(factor)} times"


def duration(seconds: float) -> str:
    for size, unit in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= 1.5 * size:
            return (
                f"{seconds / size:.1f} {unit}s"
                if size > 60 and seconds < 10 * size
                else count(round(seconds / size), unit)
            )
    return count(max(round(seconds), 1), "second")


def place(point: Point) -> str:
    if point.step is not None:
        return f"step {point.step}"
    if point.epoch is not None:
        return f"epoch {point.epoch}" + ("" if point.batch is None else f", batch {point.batch}")
    return f"line {line_of(point.position)}"


def metric(series: Series) -> str:
    """`the loss`, or the log's own name where that says more."""
    plain = {Role.LOSS: "loss", Role.VAL_LOSS: "validation loss", Role.GRAD_NORM: "grad norm"}.get(series.role)
    usual = {
        "loss",
        "lost",
        "train",
        "training",
        "total",
        "lm",
        "grad",
        "norm",
        "gnorm",
        "val",
        "valid",
        "eval",
        "validation",
    }
    is_plain = plain and set(words_of(series.name)) <= usual and not any(char.isdigit() for char in series.name)
    if series.role is Role.VAL_LOSS and not is_plain and not names_validation(series.name):
        return f"the validation {series.name}"
    return f"the {plain}" if is_plain else series.name


def sentence(text: str) -> str:
    """Returns the text with a capital and a full stop. A metric's own name keeps its case."""
    text = text.rstrip(":")
    first = text.split(" ", 1)[0]
    capitalised = text[0].upper() + text[1:] if first.isalpha() else text
    return capitalised if text.endswith((".", "!", "?", "…")) else capitalised + "."


def ranks(numbers: Iterable[int]) -> str:
    ordered = sorted(set(numbers))
    runs: list[list[int]] = []
    for rank in ordered:
        if runs and rank == runs[-1][-1] + 1:
            runs[-1].append(rank)
        else:
            runs.append([rank])
    spans = [str(run[0]) if len(run) == 1 else f"{run[0]}-{run[-1]}" for run in runs]
    return ("rank " if len(ordered) == 1 else "ranks ") + ", ".join(spans[:8]) + (", …" if len(spans) > 8 else "")


def listed(items: Iterable[str]) -> str:
    *most, last = items
    return f"{', '.join(most)} and {last}" if most else last
