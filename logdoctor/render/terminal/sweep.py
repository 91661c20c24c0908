"""A sweep as a table, for the terminal or as CSV."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from logdoctor.model import wording
from logdoctor.render.tabular import csv_text
from logdoctor.render.terminal.styled import VERDICT_STYLES, Styled, wrapped
from logdoctor.report.schema import ReportData
from logdoctor.scan.common_causes import root_finding, what_failures_share

_Errors = Sequence[tuple[str, str]]
_CSV_COLUMNS = ("source", "verdict", "root_cause", "onset_step", "exception", "last_good_checkpoint", "headline")


def sweep_csv(reports: Sequence[ReportData], errors: _Errors) -> str:
    rows: list[Sequence[object]] = [_CSV_COLUMNS]
    for report in reports:
        root, saved = root_finding(report), report["last_good_checkpoint"]
        about = (
            report["root_cause"],
            root and root["onset_step"],
            report["ending"]["exception"],
            saved and saved["path"],
        )
        rows.append((report["sources"][0], report["verdict"], *about, report["headline"]))
    return csv_text([*rows, *((source, "error", None, None, None, None, message) for source, message in errors)])


def sweep_text(reports: Sequence[ReportData], errors: _Errors, width: int) -> Iterator[Styled]:
    counts = Counter(report["verdict"] for report in reports)
    folder = _common_folder([report["sources"][0] for report in reports])
    tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
    yield from wrapped(
        f"{wording.count(len(reports), 'run')}{f' in {folder}' if folder else ''}: {tally or 'none read'}",
        width,
        style="bold",
    )
    if reports:
        yield []
        yield from _table(reports, len(folder), width)
    sections = (("What the failures share", what_failures_share(reports)), ("Errors", [f"{s}: {m}" for s, m in errors]))
    for heading, lines in sections:
        if lines:
            yield from ([], [(heading, "bold")])
        for line in lines:
            yield from wrapped(line, width, "  - ")


def _common_folder(names: Sequence[str]) -> str:
    folders = zip(*(re.findall(r"[^/\\]*[/\\]", name) for name in names), strict=False)
    return "".join(parts[0] for parts in takewhile(lambda parts: len(set(parts)) == 1, folders))


def _table(reports: Sequence[ReportData], prefix: int, width: int) -> Iterator[Styled]:
    rows = [("Run", "Verdict", "Cause", "Onset", "Last good")]
    for report in reports:
        root, saved, sources = root_finding(report), report["last_good_checkpoint"], report["sources"]
        onset = "" if not root or root["onset_step"] is None else f"{'~' * root['onset_estimated']}{root['onset_step']}"
        checkpoint = "" if not saved else os.path.basename(saved["path"] or "") or f"step {saved['step']}"
        name = sources[0][prefix:] + (f" +{len(sources) - 1}" if sources[1:] else "")
        rows.append((name, report["verdict"], report["root_cause"] or "", onset, checkpoint))
    sizes = [max(len(row[column]) for row in rows) for column in range(5)]
    spare = width - sum(sizes[1:4]) - 8
    sizes[4] = min(sizes[4], max(spare - sizes[0], 14))
    for number, row in enumerate(rows):
        cells = [*row[:4], row[4] if len(row[4]) <= sizes[4] else "…" + row[4][1 - sizes[4] :]]
        styles = ["", VERDICT_STYLES[row[1]], "", "", "dim"] if number else ["bold"] * 5
        yield [(cell.ljust(size + 2), style) for cell, size, style in zip(cells, sizes, styles, strict=True)]
