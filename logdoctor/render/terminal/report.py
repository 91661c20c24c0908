"""The report for a terminal: the answer first, on one screen."""

import re
from collections.abc import Iterator

from logdoctor.model import wording
from logdoctor.pipeline import Analysis
from logdoctor.render.terminal.sparkline import sparklines
from logdoctor.render.terminal.styled import VERDICT_STYLES, Styled, cut, wrapped
from logdoctor.report.redact import Redactor, map_strings
from logdoctor.report.schema import Evidence, Link, ReportData

_MOST_OTHER_FINDINGS = 6
_LONG_DECIMALS = re.compile(r"(\.\d{5})\d{3,}+(?![eE])")
_VALUE = r"\W{0,4}\S+"
# What a label says, and what its line should then show.
_FOCUS = (
    ("NaN|infinite|not finite", r"\b(?:nan|inf)\b"),
    ("scale|overflow|skipped", r"(?:to|scale)\W+[\d.e-]+(?=$|, r| \|)|scale\W+\d\S*(?=,? [^r])"),
    ("time limit|pre-empted|node", "due to .*"),
    ("norm", rf"norm{_VALUE}"),
    ("rate", rf"(?:rate|lr){_VALUE}"),
    ("^[A-Z]|memory|rank|time limit|pre-empted", r"(?:error|exitcode|due to|killed|watchdog).{0,36}|connection.{0,20}"),
    ("", rf"loss{_VALUE}"),
)


def render_text(analysis: Analysis, redact: bool, width: int) -> Iterator[Styled]:
    data = map_strings(analysis.data, Redactor(identities=False)) if redact else analysis.data
    root, attempts = analysis.judgement.root, analysis.timeline.attempts
    charted = attempts[root.attempt - 1] if root else max(reversed(attempts), key=lambda attempt: attempt.trained)
    onsets = [f.onset for f in analysis.judgement.problems if root and f.attempt == root.attempt and f.onset]
    onset = next(
        (f.onset for f in analysis.judgement.problems if f.onset_estimated and f.is_ending),
        root.onset if root and onsets else None,
    )
    sections = (
        _title(data, width),
        wrapped(data["headline"], width, style="bold"),
        _chain(data, width),
        _details(data, root.attempt if root else 0, width),
        sparklines(charted, onset, width),
        _facts(data, width),
        _advice(data, width),
        _others(data, root.attempt if root else 0, width),
        _limits(data, width),
    )
    for index, lines in enumerate(filter(None, map(list, sections))):
        yield from [[], *lines] if index else lines


def _title(data: ReportData, width: int) -> Iterator[Styled]:
    sources, attempts = data["sources"], data["attempts"]
    parts = [sources[0] + (f" and {len(sources) - 1} more" if sources[1:] else ""), ", ".join(data["formats"][:3])]
    steps = [step for attempt in attempts for step in (attempt["first_step"], attempt["last_step"]) if step is not None]
    if steps:
        parts.append(f"steps {min(steps)}–{max(steps)}" if min(steps) < max(steps) else f"step {steps[0]}")
    if len(attempts) > 1:
        parts.append(f"{len(attempts)} attempts")
    verdict = data["verdict"]
    yield from wrapped(" · ".join(filter(None, parts)), width, f"{verdict.upper()}  ", "dim", VERDICT_STYLES[verdict])


def _step(link: Link) -> str:
    return "" if link["step"] is None else f"{'~' * link['estimated']}{link['step']}"


def _chain(data: ReportData, width: int) -> Iterator[Styled]:
    links = data["chain"]
    step_width = max((len(_step(link)) for link in links), default=0)
    line_width = max((len(str(link["evidence"]["line"])) for link in links if link["evidence"]), default=0)
    for link in links:
        lead = f"  step {_step(link):>{step_width}}  " if _step(link) else " " * (step_width + 9 if step_width else 2)
        yield from wrapped(link["label"], width, lead, lead_style="bold")
        if link["evidence"]:
            yield _quote(link["evidence"], link["label"], len(data["sources"]) > 1, line_width, width)


def _quote(evidence: Evidence, label: str, name_the_file: bool, line_width: int, width: int) -> Styled:
    where = cut(evidence["source"].replace("\\", "/").rpartition("/")[2], 20) + ":" if name_the_file else "line "
    lead = f"    {where}{evidence['line']:>{line_width}} │ "
    return [(lead, "dim"), (_fitted(evidence["text"], label, width - len(lead)), "cyan")]


def _fitted(text: str, label: str, width: int) -> str:
    """Timestamps and logger names lead a line, so a long one is cut around what the label speaks of."""
    if len(text) <= width or text.startswith("…"):
        return cut(text, width)
    text = _LONG_DECIMALS.sub(r"\1…", text)
    matches = (re.search(wanted, text, re.IGNORECASE) for said, wanted in _FOCUS if re.search(said, label))
    focus = next(filter(None, matches), None)
    if focus is None or focus.end() < width - 1:
        return cut(text, width)
    start = min(text.find(" ", focus.end() - width + 2) + 1 or focus.start(), focus.start())
    return cut("…" + text[start:], width)


def _details(data: ReportData, attempt: int, width: int) -> Iterator[Styled]:
    story = [f for f in data["findings"] if f["attempt"] == attempt and f["severity"] != "info"]
    extra = [f["summary"] for f in story if f["summary"] not in data["headline"]]
    for text in dict.fromkeys([*extra, *(detail for finding in story for detail in finding["details"])]):
        yield from wrapped(text, width, "  - ")


def _facts(data: ReportData, width: int) -> Iterator[Styled]:
    if saved := data["last_good_checkpoint"]:
        when = (
            f"step {saved['step']}"
            if saved["step"] is not None
            else ""
            if saved["epoch"] is None
            else f"epoch {saved['epoch']}"
        )
        text = (
            f"{saved['path']} ({when})"
            if saved["path"] and when
            else saved["path"] or f"the one of {when or 'the last save'}"
        )
        yield from wrapped(text, width, "Last good checkpoint: ", lead_style="bold")
    elif data["verdict"] == "failed":
        yield [("Last good checkpoint: ", "bold"), ("none in this log", "")]
    if (lost := data["lost"]) and lost["steps"]:
        time = (
            f", {'about ' * (not lost['estimated'])}{wording.duration(lost['seconds'])}"
            if (lost["seconds"] or 0) >= 1 and lost["seconds"]
            else ""
        )
        text = f"{'about ' * lost['estimated']}{wording.count(lost['steps'], 'step')}{time}"
        yield from wrapped(text, width, "Spent after it was dead: ", lead_style="bold")


def _advice(data: ReportData, width: int) -> Iterator[Styled]:
    if data["advice"]:
        yield [("What to try", "bold")]
    for number, step in enumerate(data["advice"], start=1):
        yield from wrapped(step["text"], width, f"  {number}. ")


def _others(data: ReportData, attempt: int, width: int) -> Iterator[Styled]:
    others = [f for f in data["findings"] if f["attempt"] != attempt or f["severity"] == "info"]
    shown = sorted(others, key=lambda finding: (finding["severity"] == "info", -finding["attempt"]))[
        :_MOST_OTHER_FINDINGS
    ]
    if others:
        yield [("Also seen", "bold")]
    for finding in (finding for finding in others if finding in shown):
        line = f" (line {finding['evidence'][0]['line']})" if finding["evidence"] else ""
        yield from wrapped(finding["summary"] + line, width, "  - ")
    if len(others) > len(shown):
        yield [(f"  and {len(others) - len(shown)} more, which --format json lists", "dim")]


def _limits(data: ReportData, width: int) -> Iterator[Styled]:
    if data["verdict"] == "healthy":
        yield from wrapped(wording.sentence("; ".join(data["checked"])), width, "Checked: ", lead_style="bold")
    for heading, key in (
        ("Not in this log", "not_in_log"),
        ("Notes on the input", "notes"),
        ("Errors in logdoctor or a plugin", "errors"),
    ):
        texts: list[str] = data[key]  # type: ignore[literal-required]
        if texts:
            yield [(heading, "bold")]
        for text in texts:
            yield from wrapped(text, width, "  - ")
