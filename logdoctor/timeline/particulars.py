"""These are fields of `Failure` and `Guard`: use those."""

from logdoctor.model.timeline import Failure, Frame
from logdoctor.model.vocabulary import ErrorClue


def memory_figures(failure: Failure) -> dict[str, float]:
    return dict(failure.memory)


def seconds_waited(failure: Failure) -> float | None:
    return failure.seconds_waited


def says_peer_left(failure: Failure) -> bool:
    return ErrorClue.PEER_LEFT in failure.clues


def collective(failure: Failure) -> str | None:
    return failure.collective


def own_frame(failure: Failure) -> Frame | None:
    return failure.own_frame


def is_backward_node(name: str) -> bool:
    """Use `Guard.is_backward_node`."""
    return "Backward" in name
