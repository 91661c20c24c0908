"""Finds the installed parsers. Built-in ones and plugins come through the same entry-point group."""

from functools import cache
from importlib.metadata import entry_points
from typing import NamedTuple

from logdoctor.parsing.api import Parser
from logdoctor.parsing.regexes import compiled

GROUP = "logdoctor.parsers"
_BUILT_IN = "logdoctor_parsers."


class Installed(NamedTuple):
    parsers: tuple[Parser, ...]
    errors: tuple[str, ...]
    built_in: frozenset[str]


@cache
def installed_parsers() -> Installed:
    parsers: dict[str, Parser] = {}
    errors, built_in = [], set()
    for entry in sorted(entry_points(group=GROUP), key=lambda e: (not e.value.startswith(_BUILT_IN), e.name, e.value)):
        try:
            parser = entry.load()
            if not isinstance(parser, Parser):
                raise TypeError(f"{entry.value} is not a logdoctor.plugin.Parser")
            if parser.name in parsers:
                raise ValueError(f"another parser is already named {parser.name!r}")
            if entry.value.startswith(_BUILT_IN):
                built_in.add(parser.name)
            else:
                _check(parser)
            parsers[parser.name] = parser
        except (Exception, SystemExit) as error:  # a broken plugin must not cost the diagnosis
            errors.append(f"The parser {entry.name} could not be loaded: {type(error).__name__}: {error}")
    if not built_in:
        errors.append("No built-in parser was found. A checkout must be installed first: pip install -e .")
    return Installed(tuple(parsers.values()), tuple(errors), frozenset(built_in))


def _check(parser: Parser) -> None:
    if "." in parser.name:
        raise ValueError("a parser's name cannot hold a dot")
    for pattern in parser.patterns:
        compiled(pattern.regex)
    for known in parser.errors:
        compiled(known.regex)
        compiled(known.frame)
