"""Reads the time from a line when a rule asks for it, so that the scanner need not parse every timestamp."""

import re
from datetime import datetime

from logdoctor.ingest.text import LogText, Quotable

_DATE = re.compile(r"(?<!\d)(\d{4})[-/](\d\d)[-/](\d\d)[ T_](\d\d:\d\d:\d\d(?:[.,]\d+)?)")
_BAR = re.compile(r"\[(?:(\d+):)?(\d\d):(\d\d) ?<")
_LONGEST_PREFIX = 1000


def seconds_at(text: Quotable, position: int) -> float | None:
    """Returns a line's time since an arbitrary origin: a timestamp, or a progress bar's elapsed time."""
    if not isinstance(text, LogText):
        return None
    record, offset = text.record_at(position)
    if date := _nearest(_DATE, record, offset):
        try:
            return datetime.fromisoformat("{}-{}-{}T{}Z".format(*date.groups())).timestamp()
        except ValueError:
            return None
    if bar := _nearest(_BAR, record, offset):
        return 3600.0 * int(bar[1] or 0) + 60 * int(bar[2]) + int(bar[3])
    return None


def _nearest(pattern: re.Pattern[str], record: str, offset: int) -> re.Match[str] | None:
    """Returns the last match before the offset, or else the first after it: a paste may have lost its line breaks."""
    earlier = list(pattern.finditer(record, max(offset - _LONGEST_PREFIX, 0), offset))
    return earlier[-1] if earlier else pattern.search(record, max(offset - _LONGEST_PREFIX, 0))
