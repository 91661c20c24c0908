"""The index of a sweep: a sortable table of its runs, under their loss curves."""

from logdoctor.render.charts.overlay import overlay
from logdoctor.render.html.page import render_page
from logdoctor.report.sweep import WORST_FIRST, Sweep


def render_index(sweep: Sweep) -> str:
    """Returns the page, which links to each run's post-mortem."""
    return render_page(
        "index", sweep=sweep, verdicts=WORST_FIRST, overlay=overlay([run.loss_curve for run in sweep.runs])
    )
