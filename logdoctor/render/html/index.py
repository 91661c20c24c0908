"""The index of a sweep: a table of its runs that can be sorted and filtered, under their curves."""

from logdoctor.render.html.overlay import overlays_of
from logdoctor.render.html.page import render_page
from logdoctor.report.comparison import value_text
from logdoctor.report.schema import Best
from logdoctor.report.sweep import WORST_FIRST, Sweep

_MOST_SETTINGS = 5


def render_index(sweep: Sweep) -> str:
    """Returns the page, which links to each run's post-mortem."""
    curves = {
        "training loss": [run.loss_curve for run in sweep.runs],
        "validation loss": [run.validation_curve for run in sweep.runs],
    }
    return render_page(
        "index",
        styles=["index"],
        scripts=["index"],
        sweep=sweep,
        verdicts=WORST_FIRST,
        overlays=list(overlays_of(curves)),
        bests=_bests(sweep),
        settings=sweep.varying[:_MOST_SETTINGS],
        more_settings=sweep.varying[_MOST_SETTINGS:],
        shown=value_text,
    )


def _bests(sweep: Sweep) -> list[Best | None]:
    """Returns each run's best value of the metric that ranks the runs, or else of its validation loss."""
    if sweep.standings:
        return [standing.best for standing in sweep.standings]
    return [run.data["summary"]["best_validation"] for run in sweep.runs]
