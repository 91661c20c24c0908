"""Applies redaction to a report, at the level that its readers call for. No other code does."""

import re
from collections.abc import Callable, Iterable
from dataclasses import fields, is_dataclass, replace
from enum import Enum, auto
from typing import Any, TypeVar, cast

from logdoctor.model import wording
from logdoctor.report.redact.credentials import Credentials
from logdoctor.report.redact.identities import Identities
from logdoctor.report.redact.spans import masked

_Value = TypeVar("_Value")

_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


class Audience(Enum):
    OWNER = auto()
    """The terminal, JSON and CSV: credentials are masked."""
    OTHERS = auto()
    """Markdown, HTML and pictures: so are users, hosts and addresses, and characters that a page cannot show."""


class Quote(str):
    """Text that comes from the log, or names it.

    All text is redacted. In a quote, a user's name is masked wherever it stands. In our own sentences it is spared
    where it is only an ordinary word, such as `resume`.
    """


class Redaction:
    """Redacts the parts of one report, so that a host has the same number in all of them."""

    def __init__(self, audience: Audience, enabled: bool = True) -> None:
        self._audience, self._enabled = audience, enabled
        self._replaced: set[str] = set()
        self._credentials, self._identities = Credentials(), Identities(self._replaced)

    def learn(self, value: object, hosts: Iterable[str | None]) -> None:
        """Notes the keys, users and hosts in the quotes of `value`, to mask them also where nothing marks them."""
        if not self._enabled:
            return
        quotes: list[str] = []
        _map_text(value, lambda text: quotes.append(text) if isinstance(text, Quote) else None)
        text = "\n".join(quotes)
        self._credentials.learn(text)
        if self._audience is Audience.OTHERS:
            # A password must not be taken for a name.
            self._identities.learn(masked(text, self._credentials.find(text), set()), filter(None, hosts))

    def apply(self, value: _Value) -> _Value:
        """Returns a copy of `value` with all its text redacted. Cut or escape text only afterwards."""
        return cast(_Value, _map_text(value, self._redact))

    def statement(self) -> str:
        """Returns the sentence that tells a reader how much has been redacted so far."""
        if not self._enabled:
            return "Not redacted: this may hold names, addresses and credentials."
        replaced = wording.count(len(self._replaced), "value")
        return f"Redacted: {replaced} replaced. Names and secrets can slip through, so look before you post this."

    def _redact(self, text: str) -> str:
        """Returns one text redacted. A quote stays a quote, since a sweep redacts its runs' reports again."""
        is_quote = isinstance(text, Quote)
        if self._enabled:
            text = masked(text, self._credentials.find(text), self._replaced)
        if self._enabled and self._audience is Audience.OTHERS:
            text = self._identities.mask(text, ours=not is_quote)
        if self._audience is Audience.OTHERS:
            text = _UNPRINTABLE.sub(lambda found: " " if found.group() in "\r\n" else "\ufffd", text)
        return Quote(text) if is_quote else text


def _map_text(value: Any, change: Callable[[str], object]) -> Any:
    """Returns a copy of nested dicts, lists, named tuples and dataclasses, with `change` applied to each text."""
    if isinstance(value, str) and not isinstance(value, Enum):
        return change(value)
    if isinstance(value, dict):
        return {key: _map_text(item, change) for key, item in value.items()}
    if isinstance(value, list | tuple):
        rebuild = getattr(value, "_make", type(value))
        return rebuild(_map_text(item, change) for item in value)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{field.name: _map_text(getattr(value, field.name), change) for field in fields(value)})
    return value
