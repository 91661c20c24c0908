"""The report as Markdown, to paste into a GitHub issue.

Each section has a most number of rows, and each row a most length, so the whole fits an issue's 65,536 characters.
"""

from logdoctor.model import wording
from logdoctor.pipeline import Analysis
from logdoctor.render import facts
from logdoctor.render.gfm import cell, code, fenced, inline
from logdoctor.render.handover import Censor, shorten, shorten_path
from logdoctor.report.schema import Evidence, Link, ReportData

_MOST_LINKS = 8
_MOST_QUOTES = 8
_MOST_ITEMS = 4
_PIECE_WIDTH = 130
_TRACEBACK_LINES = 11
_USUAL_QUESTIONS = {"PyTorch": "PyTorch version", "CUDA": "CUDA version", "GPU": "GPU", "precision": "precision"}


def render_markdown(analysis: Analysis, redact: bool) -> str:
    censor = Censor.of(analysis, redact)
    data = censor.report(analysis.data)
    sections = (
        _verdict,
        _facts,
        _chain,
        _other_findings,
        _quotes,
        _advice,
        _settings,
        _traceback,
        _checked,
        _questions,
    )
    blocks = [*(section(data) for section in sections), [f"<sub>Made by logdoctor. {censor.statement()}</sub>"]]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def _verdict(data: ReportData) -> list[str]:
    failed = [f"- {inline(error)}" for error in data["errors"][:2]]
    return [f"**{data['verdict'].capitalize()}.** {inline(data['headline'])}", *failed]


def _facts(data: ReportData) -> list[str]:
    more = f" and {wording.count(len(data['sources']) - 1, 'more file')}" if data["sources"][1:] else ""
    formats = f" ({', '.join(data['formats'])})" if data["formats"] else ""
    rows = [
        f"| {fact.label} | {cell(inline(fact.value + (f' ({fact.note})' if fact.note else '')))} |"
        for fact in facts.key_facts(data)
    ]
    return [
        f"| Log | {cell(code(shorten_path(data['sources'][0], 80)) + inline(more + formats))} |",
        "|---|---|",
        *rows,
    ]


def _shown_links(data: ReportData) -> list[Link]:
    """Of a long chain, the start and the end."""
    chain = data["chain"]
    return chain if len(chain) <= _MOST_LINKS else [*chain[: _MOST_LINKS - 2], *chain[-2:]]


def _chain(data: ReportData) -> list[str]:
    rows = []
    for link in _shown_links(data):
        step = f"Step {facts.step_text(link['step'], link['estimated'])}: " if link["step"] is not None else ""
        line = f" (line {link['evidence']['line']})" if link["evidence"] else ""
        rows.append(f"- {step}{inline(link['label'])}{line}")
    if left_out := len(data["chain"]) - len(rows):
        rows.insert(-2, f"- ({wording.count(left_out, 'more event')})")
    return _titled("What happened", rows)


def _other_findings(data: ReportData) -> list[str]:
    story = facts.story(data)
    others = [f for f in data["findings"] if f not in story and (f["severity"] != "info" or not story)]
    rows = [f"- {inline(finding['summary'])}" for finding in others[:_MOST_ITEMS]]
    if others[_MOST_ITEMS:]:
        rows.append(f"- ({wording.count(len(others) - _MOST_ITEMS, 'more finding')})")
    return _titled("Also found" if story else "Noted, and no cause for alarm", rows)


def _quotes(data: ReportData) -> list[str]:
    cited = [link["evidence"] for link in _shown_links(data) if link["evidence"]]
    cited = cited or [item for finding in facts.story(data) for item in finding["evidence"]]
    places = [_place(item, data) for item in cited[:_MOST_QUOTES]]
    width = max(map(len, places), default=0)
    return fenced([f"{place:>{width}} | {_quote(item)}" for place, item in zip(places, cited, strict=False)])


def _quote(evidence: Evidence) -> str:
    """A piece from the middle of a very long line runs on into the records that follow it."""
    return shorten(evidence["text"], _PIECE_WIDTH) if evidence["text"].startswith("…") else evidence["text"]


def _place(evidence: Evidence, data: ReportData) -> str:
    return (f"{shorten_path(evidence['source'], 24)}:" if data["sources"][1:] else "") + str(evidence["line"])


def _advice(data: ReportData) -> list[str]:
    steps = enumerate(data["advice"][:_MOST_ITEMS], 1)
    return _titled("What to try", [f"{number}. {inline(step['text'])}" for number, step in steps])


def _settings(data: ReportData) -> list[str]:
    listed = " · ".join(f"{name} {value}" for name, value in sorted(data["settings"].items()))
    return [f"**Environment and settings:** {inline(listed)}"] if listed else []


def _traceback(data: ReportData) -> list[str]:
    lines = [line for line in data["ending"]["traceback"] if line.strip(" ^~")]
    if not lines:
        return []
    title = "Traceback" if len(lines) <= _TRACEBACK_LINES else f"Traceback (its last {_TRACEBACK_LINES} lines)"
    return [f"<details><summary>{title}</summary>", "", *fenced(lines[-_TRACEBACK_LINES:]), "", "</details>"]


def _checked(data: ReportData) -> list[str]:
    return [f"**Checked:** {inline('; '.join(data['checked']))}."] if data["verdict"] == "healthy" else []


def _questions(data: ReportData) -> list[str]:
    unknowns = data["not_in_log"][:_MOST_ITEMS]
    if not data["root_cause"]:
        return _titled("Not in this log", [f"- {inline(text)}" for text in unknowns])
    missing = [what for name, what in _USUAL_QUESTIONS.items() if name not in data["settings"]]
    usual = f"The {wording.listed(['command line', *missing])}, and whether a rerun fails at the same place."
    return _titled("A maintainer will ask for", [f"- [ ] {inline(text)}" for text in (*unknowns, usual)])


def _titled(title: str, rows: list[str]) -> list[str]:
    return [f"**{title}**", *rows] if rows else []
