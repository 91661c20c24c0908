"""What `logdoctor formats` and `logdoctor rules` print."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from logdoctor.parsing.api import Parser
from logdoctor.parsing.unread import MOST_RECORDS, draft_format, unread_lines
from logdoctor.pipeline import Analysis
from logdoctor.render.terminal.styled import Styled, columns, cut, wrapped
from logdoctor.rules import Rule

_MOST_SERIES = 40
_METRIC_FILES = "CSV and TSV, JSON Lines, TensorBoard events, MLflow stores, trainer_state.json, nvlog.json"


def known_formats(parsers: Sequence[Parser], width: int) -> Iterator[Styled]:
    rows = [(p.name, f"{p.title}: {p.shows}" if p.shows else p.title) for p in sorted(parsers, key=lambda p: p.name)]
    yield from columns([("Format", "What it reads"), *rows], width)
    yield []
    yield from wrapped(_METRIC_FILES, width, "Metric files: ", lead_style="bold")


def what_was_read(analysis: Analysis, mask: Callable[[str], str], width: int) -> Iterator[Styled]:
    for index, source in enumerate(analysis.sources):
        yield from [[]] if index else []
        yield [(mask(source.name), "bold"), (f"  {source.lines:,} {'records' if source.recording else 'lines'}", "dim")]
        matches: dict[str, Counter[str]] = {}
        for key, rows in source.matches.items():
            parser, _, pattern = key.partition(".")
            matches.setdefault(parser, Counter())[pattern] = len(rows)
        if matches:
            table = [
                (name, ", ".join(f"{p} {n:,}" for p, n in counts.most_common()))
                for name, counts in sorted(matches.items())
            ]
            yield []
            yield from columns([("Parser", "Matches"), *table], width, "  ")
        yield []
        yield from _series(analysis, index, mask, width)
        yield from _unread(analysis, index, mask, width)


def _series(analysis: Analysis, source: int, mask: Callable[[str], str], width: int) -> Iterator[Styled]:
    found: Counter[tuple[str, str, str]] = Counter()
    for attempt in analysis.timeline.attempts:
        for series in attempt.series:
            if series.source == source and not series.summary:
                found[cut(mask(series.name), 36), series.role.value, series.format] += len(series)
    ordered = sorted(found, key=lambda key: key[1] == "other")
    if not ordered:
        yield [("  No series were found.", "")]
        return
    rows = [(*key, f"{found[key]:,}") for key in ordered[:_MOST_SERIES]]
    yield from columns([("Series", "Role", "Read by", "Readings"), *rows], width + 20, "  ")
    if len(ordered) > _MOST_SERIES:
        yield [(f"  and {len(ordered) - _MOST_SERIES} more", "dim")]


def _unread(analysis: Analysis, source: int, mask: Callable[[str], str], width: int) -> Iterator[Styled]:
    own = [series for attempt in analysis.timeline.attempts for series in attempt.series if series.source == source]
    unread = unread_lines(analysis.sources[source], own)
    if not unread:
        return
    scope = f", in the first {MOST_RECORDS:,}" if analysis.sources[source].lines > MOST_RECORDS else ""
    yield []
    yield [(f"  Unread lines that hold numbers{scope}", "bold")]
    for times, line, text in unread:
        lead = f"  {times:>7,}×  line {line} │ "
        yield [(lead, "dim"), (cut(mask(text), width - len(lead)), "cyan")]
    if unread[0].times > 1 and re.search(r"\d\.\d", unread[0].text):
        yield []
        yield [("  To read the first of them, put this in logdoctor.toml:", "")]
        yield []
        yield from ([(line, "")] for line in draft_format(mask(unread[0].text)).splitlines())


def rule_list(rules: Sequence[Rule], width: int) -> Iterator[Styled]:
    yield from columns([("Rule", "Reports"), *((rule.id, rule.title) for rule in rules)], width)
    yield []
    yield [("`logdoctor rules ID` shows a rule's page.", "dim")]


def rule_page(rule: Rule, width: int) -> Iterator[Styled]:
    yield from wrapped(rule.title, width, f"{rule.id}  ", lead_style="bold")
    for section in rule.description.split("\n\n"):
        heading, _, body = section.partition("\n")
        yield from ([], [(heading.removeprefix("## "), "bold")], *wrapped(body, width, "  "))
    if rule.thresholds:
        rows = [(name, f"{default:g}", reason) for name, (default, reason) in rule.thresholds.items()]
        yield []
        yield from columns([("Threshold", "Default", "Why"), *rows], width)
