"""Reads `logdoctor.toml`: the user's own formats, roles, errors and thresholds. It is data, and never runs code."""

import difflib
import math
import re
import tomllib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from logdoctor.errors import InputError
from logdoctor.ingest.decoding import encoding_of
from logdoctor.model.findings import Limits
from logdoctor.model.known_errors import Entry
from logdoctor.model.vocabulary import COUNTERS, NUMBER, TEXT_FIELDS, Average, Cause, Checkpoint, Finish, Readings, Role
from logdoctor.parsing.api import Parser, Pattern
from logdoctor.parsing.counters import number_steps
from logdoctor.parsing.known_errors import entry_from
from logdoctor.parsing.regexes import compiled
from logdoctor.rules import RULES

FILE_NAME = "logdoctor.toml"
VERSION = 1
_PRIORITY = 50
_PLACEHOLDER = re.compile(r"\{([A-Za-z_]\w*|)\}")
_EVENTS: dict[str, tuple[Checkpoint | Finish, tuple[str, ...]]] = {
    "checkpoint": (Checkpoint(complete=True), ("path", "step", "epoch")),
    "finish": (Finish(), ()),
}
"""What else than readings a line can mean, and the fields that it then may have."""
_GROUPED_DIGITS = r"\d{1,3}(?:,\d{3})+(?![\d.]\d)"
_KEYS_OF_AN_ERROR = {
    **dict.fromkeys(("regex", "frame", "cause", "meaning", "source", "sample"), str),
    **dict.fromkeys(("own_line", "vague", "general"), bool),
}
# These two only point to another cause, which a parser's fields give.
_CAUSES = [cause.value for cause in Cause if cause not in (Cause.SIGNAL, Cause.WRAPPER)]

_Value = TypeVar("_Value")


def _default_limits() -> dict[str, Limits]:
    return {rule.id: rule.default_limits for rule in RULES.values()}


@dataclass(frozen=True)
class Config:
    parsers: tuple[Parser, ...] = ()
    roles: Mapping[str, Role] = field(default_factory=dict)
    limits: Mapping[str, Limits] = field(default_factory=_default_limits)
    """The thresholds of each rule that is on."""
    table: Mapping[str, Any] = field(default_factory=dict)
    """As it was written, for sending to other processes."""
    errors: tuple[Entry, ...] = ()
    """The user's entries for the catalogue of known errors."""


def load_config(path: str | Path | None = None) -> Config:
    """Without a path, the nearest `logdoctor.toml` or `[tool.logdoctor]`, from the working folder upwards."""
    if path is not None:
        return _load(Path(path))
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / FILE_NAME).is_file():
            return _load(folder / FILE_NAME)
        project = folder / "pyproject.toml"
        if project.is_file() and b"[tool.logdoctor" in _read(project).replace(b" ", b""):
            return _load(project)
    return Config()


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror})") from None


def _load(path: Path) -> Config:
    data = _read(path)
    try:
        table = tomllib.loads(data.decode(encoding_of(data)).removeprefix("\ufeff"))
        if path.name == "pyproject.toml" or "logdoctor" in _typed(table.get("tool", {}), dict, "tool"):
            table = _typed(_typed(table.get("tool", {}), dict, "tool").get("logdoctor", {}), dict, "tool.logdoctor")
        return parse_config(table)
    except tomllib.TOMLDecodeError as error:
        hint = " Write patterns in 'single quotes', where a backslash needs no escape." if "\\" in str(error) else ""
        raise InputError(f"{path}: not valid TOML: {error}.{hint}") from None
    except (UnicodeDecodeError, RecursionError):
        raise InputError(f"{path}: not a TOML file in UTF-8") from None
    except InputError as mistake:
        raise InputError(f"{path}: {mistake}") from None


def parse_config(table: Mapping[str, Any]) -> Config:
    _check_keys(table, ("version", "format", "roles", "rules", "errors"), "")
    if table.get("version", VERSION) != VERSION:
        raise InputError(f"version: this logdoctor reads version {VERSION}; upgrade it, or remove the key")
    formats = table.get("format", [])
    if not isinstance(formats, list):
        raise InputError("format: write [[format]], with double brackets, above each format")
    patterns: dict[str, list[Pattern]] = {}
    for number, entry in enumerate(formats, start=1):
        key = f"format[{number}]"
        name = _typed(_typed(entry, dict, key).get("name", "custom"), str, f"{key}.name")
        if not re.fullmatch(r"[\w-]+", name):
            raise InputError(f"{key}.name: use letters, digits, - and _ only")
        patterns.setdefault(name, []).append(_pattern(entry, key, f"line{number}"))
    parsers = tuple(_parser(name, own) for name, own in patterns.items())
    errors = tuple(_known_error(*item) for item in _typed(table.get("errors", {}), dict, "errors").items())
    return Config(parsers, _roles(table.get("roles", {}), "roles"), _limits(table.get("rules", {})), table, errors)


def _parser(name: str, patterns: list[Pattern]) -> Parser:
    return Parser(
        name=name,
        title=f"{name}, from the configuration",
        patterns=tuple(patterns),
        interpret=lambda tables: [number_steps(tables[p.name]) for p in patterns if isinstance(p.means, Readings)],
    )


def _check_keys(table: Mapping[str, Any], known: Collection[str], prefix: str) -> None:
    for key in table:
        if key not in known:
            raise InputError(f"{prefix}{key}: unknown key. {_suggest(key, known)}")


def _suggest(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"Did you mean {close[0]}?" if close else f"Use one of: {', '.join(known)}"


def _typed(value: Any, kind: type[_Value], key: str) -> _Value:
    if not isinstance(value, kind):
        wanted = {dict: "a table", str: "text in quotes", bool: "true or false"}[kind]
        raise InputError(f"{key}: must be {wanted}")
    return value


def _choice(value: Any, choices: Collection[str], key: str) -> str:
    if _typed(value, str, key) not in choices:
        raise InputError(f"{key}: {value!r} is not known. {_suggest(value, choices)}")
    return str(value)


def _roles(table: Any, key: str) -> dict[str, Role]:
    choices = [role.value for role in Role]
    return {name: Role(_choice(role, choices, f"{key}.{name}")) for name, role in _typed(table, dict, key).items()}


def _pattern(entry: Mapping[str, Any], key: str, name: str) -> Pattern:
    """Returns the pattern that one `[[format]]` describes."""
    means = _choice(entry.get("means", "readings"), ["readings", *_EVENTS], f"{key}.means")
    of_readings = () if means in _EVENTS else ("roles", "average", "validation")
    _check_keys(entry, ("name", "line", "pattern", "means", *of_readings), f"{key}.")
    if ("line" in entry) == ("pattern" in entry):
        raise InputError(f"{key}: give either line (a template) or pattern (a regular expression)")
    kind = "line" if "line" in entry else "pattern"
    text = _typed(entry[kind], str, f"{key}.{kind}")
    if kind == "line" and (odd := re.search(r"\{[\w./ -]+\}", _PLACEHOLDER.sub("", text))):
        raise InputError(f"{key}.line: name the field {odd.group()} with letters, digits and _ only")
    source, cues = _from_template(text) if kind == "line" else (text, ())
    fields = set(_regex(source, f"{key}.{kind}").groupindex)
    if means not in _EVENTS:
        return Pattern(name, source, _readings(entry, key, kind, fields), cues=cues, priority=_PRIORITY)
    event, known = _EVENTS[means]
    if unknown := fields.difference(known):
        hint = f"Use {', '.join(known)}" if known else "Write {} for what varies"
        raise InputError(f"{key}.{kind}: a {means} line has no field {min(unknown)}. {hint}")
    if compiled(source).search(""):
        raise InputError(f"{key}.{kind}: it would match every line")
    return Pattern(name, source, event, cues=cues, priority=_PRIORITY)


def _readings(entry: Mapping[str, Any], key: str, kind: str, fields: set[str]) -> Readings:
    """Returns what the fields of a line of readings mean. `kind` is the key that holds the template or pattern."""
    if reserved := fields & TEXT_FIELDS:
        raise InputError(f"{key}.{kind}: the field name {min(reserved)} is reserved; choose another")
    if not fields - COUNTERS:
        example = "{loss}" if kind == "line" else "(?P<loss>\\S+)"
        raise InputError(f"{key}.{kind}: it names no metric. Mark one like this: {example}")
    roles = _roles(entry.get("roles", {}), f"{key}.roles")
    if "pairs" not in fields:
        _check_keys(roles, sorted(fields - COUNTERS), f"{key}.roles.")
    return Readings(
        roles=roles,
        average=Average(_choice(entry.get("average", "instant"), [kind.value for kind in Average], f"{key}.average")),
        validation=_typed(entry.get("validation", False), bool, f"{key}.validation"),
    )


def _regex(source: str, key: str) -> Any:
    """Returns the compiled pattern."""
    try:
        return compiled(source)
    except Exception as error:  # regex.error, or a pattern nested too deeply
        raise InputError(f"{key}: not a valid regular expression ({error})") from None


def _known_error(name: str, table: Any) -> Entry:
    """Returns the entry that `[errors.NAME]` describes."""
    key = f"errors.{name}"
    _check_keys(_typed(table, dict, key), [*_KEYS_OF_AN_ERROR, "fixes"], f"{key}.")
    for own, kind in _KEYS_OF_AN_ERROR.items():
        if own in table or own == "meaning":
            _typed(table.get(own), kind, f"{key}.{own}")
    for own in ("regex", "frame"):
        _regex(table.get(own, ""), f"{key}.{own}")
    if "cause" in table:
        _choice(table["cause"], _CAUSES, f"{key}.cause")
    elif not table.get("regex"):
        raise InputError(f"{key}: give a regex, or the cause whose failures it stands for")
    fixes = table.get("fixes", [])
    if not isinstance(fixes, list) or not all(map(_is_fix, fixes)):
        raise InputError(f'{key}.fixes: must be a list such as ["Do this.", "Or that."]')
    return entry_from(name, table)


def _is_fix(fix: Any) -> bool:
    """Whether it is text, or a table of an advice id and its text."""
    if isinstance(fix, dict):
        return fix.keys() == {"id", "text"} and all(isinstance(value, str) for value in fix.values())
    return isinstance(fix, str)


def _from_template(template: str) -> tuple[str, tuple[str, ...]]:
    """Returns the regex for a template, and its longest word as the cue. Spacing does not matter."""
    pieces = _PLACEHOLDER.split(" ".join(template.split()))
    literals, fields = pieces[::2], pieces[1::2]
    first, *later = (" ?".join(map(re.escape, literal.split(" "))) for literal in literals)
    # In `{step},{loss}` a comma parts the fields, so it cannot group digits.
    commas_group = "," not in literals
    source = first + "".join(_field(name, commas_group) + text for name, text in zip(fields, later, strict=True))
    words = [word for literal in literals for word in literal.split() if word.isascii()]
    return source, tuple(sorted(words, key=len)[-1:])


def _field(name: str, commas_group: bool) -> str:
    """Returns the regex for a placeholder: `{}` is any word, `{path}` a path, and any other a number."""
    if not name:
        return r"\S{1,200}?"
    if name == "path":
        return r" ?(?P<path>\S{1,4096})"
    number = f"{_GROUPED_DIGITS}|{NUMBER}" if name in COUNTERS and commas_group else NUMBER
    return rf" ?(?<![\d.])(?P<{name}>{number})"


def _limits(table: Any) -> dict[str, Limits]:
    limits = _default_limits()
    _check_keys(_typed(table, dict, "rules"), list(RULES), "rules.")
    for name, own in table.items():
        own = {"enabled": own} if isinstance(own, bool) else dict(_typed(own, dict, f"rules.{name}"))
        _check_keys(own, ["enabled", *limits[name]], f"rules.{name}.")
        enabled = _typed(own.pop("enabled", True), bool, f"rules.{name}.enabled")
        for key, value in own.items():
            if type(value) not in (int, float) or not 0 < value < math.inf:
                raise InputError(f"rules.{name}.{key}: must be a number above 0, such as {limits[name][key]:g}")
        limits[name] = {**limits[name], **own}
        if not enabled:
            del limits[name]
    return limits
