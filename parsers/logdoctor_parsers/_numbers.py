"""The number pattern that the built-in parsers put in the middle of theirs."""

from logdoctor.plugin import NUMBER as _NUMBER

NUMBER = rf"(?>{_NUMBER})"
"""Atomic, so that a long run of digits is not split anew each time that what follows it fails to match."""
