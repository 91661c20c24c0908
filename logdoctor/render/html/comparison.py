"""The comparison of two runs: one HTML file, with their curves overlaid."""

from logdoctor.render.html.figures import figures_of
from logdoctor.render.html.page import CHART_SCRIPTS, render_page
from logdoctor.report.comparison import SIDES, FinishedComparison, value_text


def comparison_html(comparison: FinishedComparison) -> str:
    """Returns the page for a comparison that was finished for others."""
    return render_page(
        "comparison",
        styles=("post_mortem", "chart", "comparison"),
        scripts=CHART_SCRIPTS,
        comparison=comparison,
        figures=figures_of(comparison.charts),
        sides=SIDES,
        shown=value_text,
    )
