"""Use `Failure.is_final`."""

from logdoctor.model.timeline import Failure


def is_final(failure: Failure) -> bool:
    return failure.is_final
