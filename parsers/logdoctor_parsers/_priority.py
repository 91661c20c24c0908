"""The priorities of the built-in patterns and known errors."""

from enum import IntEnum


class Priority(IntEnum):
    """Which of two overlapping matches keeps the text: the higher one. Within a parser, a tie goes to the first listed.

    To rank two of one level, add or subtract: `Priority.SPECIAL_CASE + 1` wins over another special case.
    Plugins choose their numbers against these, so an existing pattern's number must not change.
    """

    HARMLESS = 30
    """Ordinary output that looks like an exception, such as the heading `Test Error:`."""
    TRACEBACK = 20
    """The lines of a traceback. They quote source code, which can hold any trainer's wording."""
    CONFIG_DUMP = 5
    """A dump of settings. It is full of names and numbers that are no readings."""
    SPECIAL_CASE = 1
    """Says more about text that a normal pattern matches too, such as a progress bar that is for validation."""
    NORMAL = 0
    """One program's own wording."""
    GENERAL_CASE = -1
    """What is left of a family of messages once the normal patterns have taken those that say more."""
    COMMON_WORDING = -3
    """A sentence that many programs print. The parser of the program itself knows better."""
    LAST_RESORT = -5
    """Bare numbers or loose keywords, which could be part of anything."""
