"""Reads entries of the catalogue of known errors from TOML."""

import tomllib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from logdoctor.model.known_errors import Entry, Fix
from logdoctor.model.vocabulary import Cause


def entry_from(name: str, table: Mapping[str, Any]) -> Entry:
    """Returns the entry that a table such as `[errors.NAME]` describes."""
    fields = dict(table)
    fields["fixes"] = tuple(Fix(fix) if isinstance(fix, str) else Fix(**fix) for fix in table.get("fixes", ()))
    if "cause" in table:
        fields["cause"] = Cause(table["cause"])
    return Entry(id=name, **fields)


@cache
def topics_in(folder: Path) -> Mapping[str, tuple[Entry, ...]]:
    """Returns the entries of each TOML file in a folder, under the file's title."""
    topics = {}
    for path in sorted(folder.glob("*.toml")):
        topic = tomllib.loads(path.read_text(encoding="utf-8"))
        topics[topic.get("title", path.stem)] = tuple(entry_from(*item) for item in topic["errors"].items())
    return topics
