"""Makes parsers respect the roles that a user gave to metric names.

A parser decides what to keep by what a name says, so while it interprets, each such metric goes by a name that says it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from logdoctor.model.vocabulary import Role
from logdoctor.parsing.api import Parser
from logdoctor.parsing.recognise import LEFTOVER
from logdoctor.parsing.roles import role_of
from logdoctor.parsing.rows import VALIDATION, Rows, Tables


class _Renamed(Tables):
    def __init__(self, tables: Tables, aliases: Mapping[str, str]) -> None:
        self._original, self._aliases = tables, aliases

    def __getitem__(self, name: str) -> Rows:
        return self._original[name].rename(self._aliases)


def with_user_roles(parser: Parser, roles: Mapping[str, Role]) -> Parser:
    changed = {name: role for name, role in roles.items() if role is not role_of(name)}
    interpret = parser.interpret
    if not changed or interpret is None:
        return parser
    aliases = {
        prefix + name: f"{prefix}{role.value}#{index}"
        for index, (name, role) in enumerate(changed.items())
        for prefix in ("", VALIDATION)
    }

    def interpret_renamed(tables: Tables) -> Iterator[Rows]:
        for rows in interpret(_Renamed(tables, aliases)):
            yield rows.rename({alias: name for name, alias in aliases.items()})

    patterns = tuple(replace(p, cues=(*p.cues, *changed)) if p.regex == LEFTOVER else p for p in parser.patterns)
    return replace(parser, interpret=interpret_renamed, patterns=patterns)
