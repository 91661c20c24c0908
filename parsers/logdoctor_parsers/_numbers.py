"""The number pattern that the built-in parsers put in the middle of theirs."""

from logdoctor import plugin

NUMBER = rf"(?>{plugin.NUMBER})"
"""Atomic, so that a long run of digits is not split anew each time that what follows it fails to match."""
