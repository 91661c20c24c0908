"""Reads the figures and names inside a failure's message, so that no rule matches a library's wording."""

import re

from logdoctor.model.timeline import Failure, Frame

_SIZE = r"([\d.]{1,20}) (bytes|[KMGT]iB)"
_FIGURES = {
    "wanted": rf"(?:[Tt]ried|Unable) to allocate {_SIZE}",
    "total": rf"{_SIZE} total capacity|total capaci?ty of {_SIZE}",
    "free": rf"{_SIZE} (?:is )?free",
    "allocated": rf"{_SIZE} (?:already|is) allocated",
    "reserved": rf"{_SIZE} reserved in total",
    "unused": rf"{_SIZE} (?:cached|is reserved by PyTorch but unallocated)",
}
_GIB = {"bytes": 2**-30, "KiB": 2**-20, "MiB": 2**-10, "GiB": 1, "TiB": 2**10}
_TIMEOUT = re.compile(r"Timeout\(ms\)=(\d{1,12})|Timed out waiting (\d{1,12})ms")
_PEER_LEFT = re.compile(r"peer|remote|Remote|Broken pipe|aborted")
_COLLECTIVE = re.compile(r"OpType=_?([A-Z_]{1,40}?)(?:_BASE|_COALESCED)?\b")
_COLLECTIVES = {"ALLREDUCE": "all-reduce", "ALLGATHER": "all-gather", "ALLTOALL": "all-to-all"}
_LIBRARY = re.compile(r"(?:site|dist)-packages|[/\\][Ll]ib[/\\](?:python[\d.]+[/\\]|\w+\.py)|^<(?!ipython)|runpy\.py")


def memory_figures(failure: Failure) -> dict[str, float]:
    """In GiB."""
    figures = {}
    for name, pattern in _FIGURES.items():
        if found := re.search(pattern, failure.message):
            amount, unit = filter(None, found.groups())
            if re.fullmatch(r"\d+\.?\d*", amount):
                figures[name] = float(amount) * _GIB[unit]
    return figures


def seconds_waited(failure: Failure) -> float | None:
    found = _TIMEOUT.search(failure.message)
    return int(found[1] or found[2]) / 1000 if found else None


def says_peer_left(failure: Failure) -> bool:
    return _PEER_LEFT.search(failure.message) is not None


def collective(failure: Failure) -> str | None:
    found = _COLLECTIVE.search(failure.message)
    return _COLLECTIVES.get(found[1], found[1].lower().replace("_", "-")) if found else None


def own_frame(failure: Failure) -> Frame | None:
    """The deepest frame outside installed libraries."""
    return next((frame for frame in reversed(failure.frames) if not _LIBRARY.search(frame.file)), None)


def is_backward_node(name: str) -> bool:
    """Anomaly detection reports a node of the backward graph, such as `SqrtBackward0`."""
    return "Backward" in name
