"""These live in `logdoctor.model.vocabulary`: import them from there."""

from logdoctor.model.vocabulary import FROM_OUTSIDE, SCHEDULER, VICTIMS

__all__ = ["FROM_OUTSIDE", "SCHEDULER", "VICTIMS"]
