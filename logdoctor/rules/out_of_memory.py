"""The run used up its GPU, host or shared memory.

## What it detects
CUDA, HIP and MPS allocation errors, with what their figures suggest; a refused host allocation; a kill that SLURM,
the kernel or a container runtime blames on memory; a DataLoader's bus error.

## Why it matters
On several GPUs this error is usually buried under the other ranks' timeouts.

## When it is wrong
Inside a container, "another process" may be this one. An error that the trainer caught and survived is only an `info`.

## What to try
A smaller batch. If it came late, look for tensors that are kept between steps, or one unusually long sample.
"""

import re
from collections.abc import Iterator

from logdoctor import wording
from logdoctor.findings import Finding, Limits, Moment, Threshold, Trait
from logdoctor.parsing.vocabulary import Cause
from logdoctor.rules._endings import describe_frame, ending_finding, own_frame, when, who
from logdoctor.timeline.model import Attempt

THRESHOLDS = {
    "late_steps": Threshold(100, "After this many steps the ordinary batch is known to fit."),
    "foreign_share": Threshold(0.25, "Of the card, held outside PyTorch. The CUDA context itself takes about 1 GiB."),
}
KINDS = {Cause.GPU_MEMORY: "GPU memory", Cause.HOST_MEMORY: "host memory", Cause.SHARED_MEMORY: "shared memory"}

_SIZE = r"([\d.]+) (bytes|[KMGT]iB)"
_FIGURES = {
    "wanted": rf"Tried to allocate {_SIZE}",
    "total": rf"{_SIZE} total capacity|total capaci?ty of {_SIZE}",
    "free": rf"{_SIZE} (?:is )?free",
    "allocated": rf"{_SIZE} (?:already|is) allocated",
    "reserved": rf"{_SIZE} reserved in total",
    "unused": rf"{_SIZE} (?:cached|is reserved by PyTorch but unallocated)",
}
_GIB = {"bytes": 2**-30, "KiB": 2**-20, "MiB": 2**-10, "GiB": 1, "TiB": 2**10}


def check(attempt: Attempt, limits: Limits) -> Iterator[Finding]:
    cause = attempt.ending.cause
    if cause is None or cause.cause not in KINDS:
        if caught := [failure for failure in attempt.survived if failure.cause in KINDS]:
            summary = f"The run was out of memory {wording.count(len(caught), 'time')}, caught that, and went on."
            yield Finding(severity="info", summary=summary, moments=(Moment("caught", caught[0].point),))
        return
    figures = _figures(cause.message)
    details = list(_meaning(figures, limits["foreign_share"]))
    first, last = attempt.first, attempt.last
    if first and last and (last.step or 0) - ((first.step or 0) if attempt.started else 0) >= limits["late_steps"]:
        details.append(
            ("It had trained for a while, so suspect an unusually large batch, or memory that grows.", Trait.LATE)
        )
    frame = own_frame(cause)
    yield ending_finding(
        attempt,
        f"{who(cause)} ran out of {KINDS[cause.cause]}{when(attempt, cause)}",
        f"out of {KINDS[cause.cause]}",
        details=(
            *(text for text, _ in details),
            *([f"Deepest frame in your code: {describe_frame(frame)}."] if frame else ()),
        ),
        traits=frozenset(trait for _, trait in details if trait),
    )


def _figures(message: str) -> dict[str, float]:
    """In GiB."""
    figures = {}
    for name, pattern in _FIGURES.items():
        if found := re.search(pattern, message):
            amount, unit = filter(None, found.groups())
            if re.fullmatch(r"\d+\.?\d*", amount):
                figures[name] = float(amount) * _GIB[unit]
    return figures


def _size(gib: float) -> str:
    return f"{wording.number(gib)} GiB" if gib >= 1 else f"{wording.number(gib * 1024)} MiB"


def _meaning(figures: dict[str, float], foreign_share: float) -> Iterator[tuple[str, Trait | None]]:
    if not figures.keys() >= {"wanted", "total", "free"}:
        return
    wanted, total, free = figures["wanted"], figures["total"], figures["free"]
    yield f"It asked for {_size(wanted)} with {_size(free)} of {_size(total)} free.", None
    if wanted > total / 2:
        yield (
            "That one tensor is over half the card, so look at its shape before the batch size.",
            Trait.HUGE_ALLOCATION,
        )
    if "allocated" not in figures:
        return
    unused = figures.get("unused", figures.get("reserved", figures["allocated"]) - figures["allocated"])
    foreign = total - free - figures["allocated"] - unused
    if foreign > max(foreign_share * total, 2):
        yield (
            f"About {_size(foreign)} was held outside this process's PyTorch, probably by another process.",
            Trait.SHARED_GPU,
        )
    elif unused > max(wanted, 0.1 * total):
        yield f"{_size(unused)} was reserved but unused, which suggests fragmentation.", Trait.FRAGMENTED
