"""Compiles patterns when they are first needed.

`regex` can stop a pattern that runs away, so it runs whatever users and plugins write. But it compiles several times
slower than `re`, which is most of the time spent on a short log, so built-in patterns use `re` where it can run them.
"""

import re
from functools import cache
from typing import Any

_GROUP = re.compile(r"\(\?P<(\w+)>")
_REPEAT = "__"


@cache
def compiled(source: str) -> Any:
    """Returns the pattern compiled by `regex`."""
    import regex

    return regex.compile(source)


@cache
def _quickly_compiled(source: str) -> Any:
    """Returns the pattern compiled by `re` if possible. Groups are numbered, since `re` refuses a name twice."""
    renamed = _GROUP.sub(lambda group: f"(?P<{group[1]}{_REPEAT}{group.start()}>", source)
    try:
        return re.compile(renamed)
    except re.error:
        return compiled(renamed)


def search(source: str, text: str) -> dict[str, str] | None:
    """The filled fields of the first match, for short texts such as an exception's message."""
    # A reference to a group would not survive renaming.
    is_plain = "(?P=" not in source and "(?(" not in source
    match = (_quickly_compiled(source) if is_plain else compiled(source)).search(text)
    if match is None:
        return None
    return {name.rpartition(_REPEAT)[0] or name: value for name, value in match.groupdict().items() if value}


def find_all(source: str, text: str, seconds: float | None) -> list[tuple[int, int, dict[str, tuple[int, int]]]]:
    """Start, end and the spans of the filled fields of each match. Without `seconds`, the pattern is trusted."""
    pattern = _quickly_compiled(source) if seconds is None else compiled(source)
    matches = pattern.finditer(text) if seconds is None else pattern.finditer(text, timeout=seconds)
    found = []
    for match in matches:
        spans = {name: match.span(name) for name, value in match.groupdict().items() if value}
        if seconds is None:
            spans = {name.rpartition(_REPEAT)[0]: span for name, span in spans.items()}
        found.append((match.start(), match.end(), spans))
    return found
