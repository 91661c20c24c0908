"""Compiles patterns when they are first needed.

`regex` can stop a pattern that runs away, so it runs whatever users and plugins write. But it compiles several times
slower than `re`, which is most of the time spent on a short log, so built-in patterns use `re` where it can run them.
"""

import re
from collections import Counter
from functools import cache
from typing import Any

_GROUP = re.compile(r"\(\?P<(\w+)>")
_REPEAT = "__"


@cache
def compiled(source: str) -> Any:
    import regex

    return regex.compile(source)


@cache
def _quickly_compiled(source: str) -> Any:
    try:
        return re.compile(source)
    except re.error:
        return compiled(source)


def search(source: str, text: str) -> "re.Match[str] | None":
    found: re.Match[str] | None = _quickly_compiled(source).search(text)
    return found


@cache
def _with_distinct_groups(source: str) -> Any:
    """`re` refuses a name that two alternatives share."""
    seen: Counter[str] = Counter()

    def rename(group: re.Match[str]) -> str:
        seen[group[1]] += 1
        return f"(?P<{group[1]}{_REPEAT}{seen[group[1]]}>"

    return _quickly_compiled(_GROUP.sub(rename, source))


def find_all(source: str, text: str, seconds: float | None) -> list[tuple[int, int, dict[str, tuple[int, int]]]]:
    """Start, end and the spans of the filled fields of each match. Without `seconds`, the pattern is trusted."""
    pattern = _with_distinct_groups(source) if seconds is None else compiled(source)
    matches = pattern.finditer(text) if seconds is None else pattern.finditer(text, timeout=seconds)
    found = []
    for match in matches:
        spans = {name: match.span(name) for name, value in match.groupdict().items() if value}
        if seconds is None:
            spans = {name.rpartition(_REPEAT)[0]: span for name, span in spans.items()}
        found.append((match.start(), match.end(), spans))
    return found
