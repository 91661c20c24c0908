"""The post-mortem: one HTML file that needs nothing else."""

from collections.abc import Mapping

from logdoctor.render import facts
from logdoctor.render.html.figures import figures_of
from logdoctor.render.html.page import CHART_SCRIPTS, render_page
from logdoctor.render.markdown import render_markdown
from logdoctor.report.charts.model import letter
from logdoctor.report.excerpts import Row
from logdoctor.report.finished import FinishedReport


def render_html(report: FinishedReport, index: str = "") -> str:
    """Returns the page for a report that was finished for others. `index` is the page of its sweep, to link back to."""
    views = {"whole": report.charts.whole, "close-up": report.charts.close_up} if report.charts else {}
    cited = [row for own in report.excerpts.values() for excerpt in own for row in excerpt.rows if row.is_cited]
    anchors = {row: f"evidence-{number}" for number, row in enumerate(cited, start=1)}
    # Each link of the chain leads to the first row that it cites.
    evidence = {letter(link): f"#{anchors[row]}" for row in reversed(cited) for link in row.links}
    marks = report.charts.whole.marks if report.charts else []
    # After a failure, how well the training went is a side issue.
    later_facts = list(facts.summary_facts(report.data)) if report.data["verdict"] == "failed" else []
    return render_page(
        "post_mortem",
        styles=("post_mortem", "chart"),
        scripts=(*CHART_SCRIPTS, "copy"),
        report=report,
        index=index,
        figures=figures_of(views),
        anchors=anchors,
        evidence=evidence,
        flag_targets={mark.letter: evidence.get(mark.letter, "#evidence") for mark in marks},
        tiles=[fact for fact in facts.key_facts(report) if fact not in later_facts],
        tile_targets=_tile_targets(report, anchors),
        later_facts=later_facts,
        markdown=render_markdown(report),
    )


def _tile_targets(report: FinishedReport, anchors: Mapping[Row, str]) -> dict[str, str]:
    """Returns the id of the place that shows more of each key fact, by its label."""
    charts, first_nan = report.charts, report.data["first_nan"]
    whole = "whole" if charts else "run"
    story = "chain" if report.data["chain"] else "run"
    nan_rows = (anchor for row, anchor in anchors.items() if first_nan and row.number == first_nan["line"])
    return dict.fromkeys((fact.label for fact in facts.key_facts(report)), whole) | {
        "First NaN": next(nan_rows, story),
        "Onset": "close-up" if charts and charts.close_up else story,
        "Last good checkpoint": "checkpoints" if charts and len(charts.whole.events.saved) else "run",
        "Time lost": story,
        "Ending": "ending",
    }
