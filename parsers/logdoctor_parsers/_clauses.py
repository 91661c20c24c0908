"""Pieces of regular expressions that tell a program's own message from the same words inside a sentence."""

_LEVELS = ("INFO", "WARN", "WARNING", "ERROR", "DEBUG", "CRITICAL", "FATAL")
_AFTER_A_LEVEL = "|".join(f"(?<={level} )" for level in _LEVELS)

CLAUSE_START = rf"(?<![\w\"'])(?:(?<![A-Za-z,] )|(?-i:{_AFTER_A_LEVEL}))"
"""Matches where no word stands before, other than the name of a log level."""
