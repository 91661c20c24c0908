"""The lines that a finding cites, with a few of their neighbours."""

from collections.abc import Iterator
from typing import NamedTuple

from logdoctor.ingest.text import Line
from logdoctor.model.findings import Finding
from logdoctor.model.position import line_of
from logdoctor.model.timeline import Point
from logdoctor.pipeline import Analysis

_AROUND = 2
_MOST_POINTS = 12


class Row(NamedTuple):
    number: int
    text: str
    cited: tuple[Point, ...] = ()


class Excerpt(NamedTuple):
    source: str
    rows: list[Row]


def excerpts_of(finding: Finding, analysis: Analysis) -> list[Excerpt]:
    """Not yet redacted. Excerpts that touch are joined."""
    points = {moment.point[:2]: moment.point for moment in finding.moments if moment.point}
    cited = [points[key] for key in sorted(points)] or list(filter(None, [finding.onset]))
    excerpts: list[Excerpt] = []
    for point in cited[:_MOST_POINTS]:
        name, rows = analysis.sources[point.source].name, list(_rows(point, analysis))
        last = excerpts[-1] if excerpts else None
        if last and rows and last.source == name and rows[0].number <= last.rows[-1].number + 1:
            _join(last.rows, rows)
        elif rows:
            excerpts.append(Excerpt(name, rows))
    return excerpts


def _rows(point: Point, analysis: Analysis) -> Iterator[Row]:
    text = analysis.sources[point.source].text
    cited = Line(line_of(point.position), text.quote(point.position))
    for line in dict.fromkeys(text.context(point.position, _AROUND)):
        if line != cited:
            yield Row(line.number, line.text)
            continue
        # A quote has lost its prefixes and spacing, and would not line up with its neighbours.
        whole = [own.text for own in text.between(point.position, point.position, 1) if "…" not in own.text]
        yield Row(line.number, whole[0] if whole else line.text, (point,))


def _join(rows: list[Row], more: list[Row]) -> None:
    """One line can hold many records, and a record can be quoted with or without its prefixes."""
    for row in more:
        same = (
            index
            for index, other in enumerate(rows)
            if other.number == row.number and (row.text in other.text or other.text in row.text)
        )
        if (index := next(same, None)) is None:
            rows.append(row)
        elif row.cited:
            rows[index] = row._replace(cited=rows[index].cited + row.cited)
    rows.sort(key=lambda row: row.number)
