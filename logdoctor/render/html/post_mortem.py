"""The post-mortem: one HTML file that needs nothing else."""

from logdoctor.render.html.figures import figures_of
from logdoctor.render.html.page import render_page
from logdoctor.report.finished import FinishedReport


def render_html(report: FinishedReport) -> str:
    """Returns the page for a report that was finished for others."""
    views = {"whole": report.charts.whole, "close-up": report.charts.close_up} if report.charts else {}
    cited = [row for own in report.excerpts.values() for excerpt in own for row in excerpt.rows if row.is_cited]
    anchors = {row: f"evidence-{number}" for number, row in enumerate(cited, start=1)}
    # Each link of the chain leads to the first row that it cites.
    targets = {link: anchors[row] for row in reversed(cited) for link in row.links}
    return render_page("post_mortem", report=report, figures=figures_of(views), anchors=anchors, targets=targets)
