"""The form of every line that `logdoctor run` and the tracer add to a log. This module needs no torch."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping

_NEEDS_NO_QUOTES = re.compile(r'[^\s"\x00-\x1f]+')


def format_line(event: str, fields: Mapping[str, object]) -> bytes:
    """Returns `[logdoctor] EVENT: key=value ...`, without fields that are None. Text with spaces is a JSON string."""
    pairs = " ".join(f"{key}={_quoted(str(value))}" for key, value in fields.items() if value is not None)
    return f"[logdoctor] {event}: {pairs}\n".encode(errors="backslashreplace")


def _quoted(text: str) -> str:
    return text if _NEEDS_NO_QUOTES.fullmatch(text) else json.dumps(text, ensure_ascii=False)
