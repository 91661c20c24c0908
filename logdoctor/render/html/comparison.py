"""The comparison of two runs: one HTML file, with their curves overlaid."""

from logdoctor.render.html.figures import figures_of
from logdoctor.render.html.page import render_page
from logdoctor.report.comparison import SIDES, FinishedComparison, value_text


def comparison_html(comparison: FinishedComparison) -> str:
    """Returns the page for a comparison that was finished for others."""
    figures = figures_of(comparison.charts)
    return render_page(
        "comparison", "post_mortem", comparison=comparison, figures=figures, sides=SIDES, shown=value_text
    )
