"""Reads the time from a line when a rule asks for it, so that the scanner need not parse every timestamp."""

import re
from datetime import UTC, datetime

from logdoctor.ingest.text import Quotable

_DATE = re.compile(r"(?<!\d)(\d{4})[-/](\d\d)[-/](\d\d)[ T_](\d\d):(\d\d):(\d\d)([.,]\d+)?")
_BAR = re.compile(r"\[(?:(\d+):)?(\d\d):(\d\d) ?<")


def seconds_at(text: Quotable, position: int) -> float | None:
    """Returns a line's time since an arbitrary origin: a timestamp, or a progress bar's elapsed time."""
    line = text.quote(position)
    if date := _DATE.search(line):
        year, month, day, hour, minute, second = map(int, date.groups()[:6])
        try:
            moment = datetime(year, month, day, hour, minute, second, tzinfo=UTC)
        except ValueError:
            return None
        return moment.timestamp() + float(f"0.{(date[7] or '.0')[1:]}")
    if bar := _BAR.search(line):
        return 3600.0 * int(bar[1] or 0) + 60 * int(bar[2]) + int(bar[3])
    return None
