"""A report made fit to hand to someone else: redacted, and free of characters that a page cannot show."""

import re
from collections.abc import Iterable, Iterator
from typing import Any, cast

from logdoctor.model import wording
from logdoctor.model.position import position_at
from logdoctor.pipeline import Analysis
from logdoctor.report.redact import Redactor
from logdoctor.report.schema import ReportData

_IDENTIFIERS = frozenset({"verdict", "root_cause", "rule", "severity", "caused_by", "id", "kind", "role", "formats"})
_SENTENCES = frozenset(
    {"headline", "summary", "details", "label", "advice", "checked", "not_in_log", "notes", "errors", "attempts"}
)
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_OPENING_LINES = 300
_OPENED_SOURCES = 8


class Censor:
    """All text of a log goes through `quote` or `sentence` on its way to a page, before it is cut or escaped."""

    def __init__(self, redact: bool, reports: Iterable[ReportData], more: Iterable[str] = ()) -> None:
        self._redactor = Redactor(identities=True) if redact else None
        if self._redactor:
            reports = list(reports)
            quotes = dict.fromkeys([*(text for data in reports for text in _quotes(data)), *more])
            self._redactor.learn(quotes, filter(None, (data["ending"]["host"] for data in reports)))

    @classmethod
    def of(cls, analysis: Analysis, redact: bool, more: Iterable[str] = ()) -> "Censor":
        """Launchers name the user and the host at start-up, far from the lines that a report quotes."""
        opening = (
            line.text
            for source in analysis.sources[:_OPENED_SOURCES]
            if source.recording is None
            for line in source.text.between(position_at(1), position_at(_OPENING_LINES), _OPENING_LINES)
        )
        return cls(redact, [analysis.data], [*more, *opening] if redact else ())

    def quote(self, text: str) -> str:
        return _printable(self._redactor(text) if self._redactor else text)

    def sentence(self, text: str) -> str:
        return _printable(self._redactor.sentence(text) if self._redactor else text)

    def report(self, data: ReportData) -> ReportData:
        return cast(ReportData, self._clean(data, "", False))

    def statement(self) -> str:
        """Ask for it last, when everything has been counted."""
        if self._redactor is None:
            return "Not redacted: this may hold names, addresses and credentials."
        if not self._redactor.replaced:
            return "Redacted: 0 values replaced (no name, address or credential was found)."
        replaced = wording.count(len(self._redactor.replaced), "value")
        return f"Redacted: {replaced} replaced (names, addresses or credentials). `--no-redact` keeps them."

    def _clean(self, value: Any, key: str, ours: bool) -> Any:
        if key in _IDENTIFIERS:
            return value
        ours = _is_ours(key, ours)
        if isinstance(value, dict):
            return {name: self._clean(item, name, ours) for name, item in value.items()}
        if isinstance(value, list):
            return [self._clean(item, key, ours) for item in value]
        if isinstance(value, str):
            return self.sentence(value) if ours else self.quote(value)
        return value


def shorten(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def shorten_path(path: str, width: int) -> str:
    return path if len(path) <= width else f"…{path[1 - width :]}"


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub(lambda found: " " if found.group() in "\r\n" else "\ufffd", text)


def _is_ours(key: str, inside_ours: bool) -> bool:
    return key != "resumed_from" and (inside_ours or key in _SENTENCES)


def _quotes(value: Any, key: str = "", ours: bool = False) -> Iterator[str]:
    ours = _is_ours(key, ours)
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _quotes(item, name, ours)
    elif isinstance(value, list):
        for item in value:
            yield from _quotes(item, key, ours)
    elif isinstance(value, str) and not ours and key not in _IDENTIFIERS:
        yield value
