"""The Python API."""

import html
import json
import os
from functools import cached_property
from typing import TYPE_CHECKING, Any

from logdoctor.config import load_config
from logdoctor.errors import InputError
from logdoctor.pipeline import read_run
from logdoctor.render.machine_readable import as_json, report_json
from logdoctor.report.audience import Audience
from logdoctor.report.finished import Draft, FinishedReport

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from logdoctor.report.comparison import FinishedComparison


class Report:
    """The diagnosis of one run. Get one from `diagnose`."""

    def __init__(self, draft: Draft, redact: bool) -> None:
        self._draft, self._redact = draft, redact
        self._report = FinishedReport(draft, Audience.OWNER, redact)

    def __repr__(self) -> str:
        return f"<Report {self.verdict}: {self.headline}>"

    def _repr_html_(self) -> str:
        return _framed(self.to_html())

    @cached_property
    def _for_others(self) -> FinishedReport:
        return FinishedReport(self._draft, Audience.OTHERS, self._redact)

    @property
    def verdict(self) -> str:
        """`failed`, `degraded`, `healthy` or `unknown`."""
        return self._report.data["verdict"]

    @property
    def headline(self) -> str:
        """The answer in words."""
        return self._report.data["headline"]

    def to_dict(self) -> dict[str, Any]:
        """Exactly what `--format json` prints."""
        return dict(json.loads(report_json(self._report, indent=None)))

    def to_frame(self) -> "pd.DataFrame":
        """One row per reading: source, line, attempt, rank, step, epoch, name, role, value, goal, stands_for_nan."""
        return self._report.readings()

    def to_markdown(self) -> str:
        """Exactly what `--format markdown` prints."""
        from logdoctor.render.markdown import render_markdown

        return render_markdown(self._for_others)

    def to_html(self) -> str:
        """The page that `--html` writes."""
        from logdoctor.render.html.post_mortem import render_html

        return render_html(self._for_others)

    def plot(self) -> "Figure | None":
        """The picture that `--plot` writes, as a matplotlib figure, or None if there is nothing to chart."""
        from logdoctor.render.charts.plot import plot_figure

        return plot_figure(self._for_others)


class Comparison:
    """What differs between a good run and a bad one. Get one from `compare`."""

    def __init__(self, for_owner: "FinishedComparison", for_others: "FinishedComparison") -> None:
        self._data, self._for_others = for_owner.data, for_others

    def __repr__(self) -> str:
        return f"<Comparison: {self.headline}>"

    def _repr_html_(self) -> str:
        return _framed(self.to_html())

    @property
    def headline(self) -> str:
        """The answer in words."""
        return self._data["headline"]

    def to_dict(self) -> dict[str, Any]:
        """Exactly what `--format json` prints."""
        return dict(json.loads(as_json(self._data, indent=None)))

    def to_markdown(self) -> str:
        """Exactly what `--format markdown` prints."""
        from logdoctor.render.markdown import comparison_markdown

        return comparison_markdown(self._for_others)

    def to_html(self) -> str:
        """The page that `--html` writes."""
        from logdoctor.render.html.comparison import comparison_html

        return comparison_html(self._for_others)


def diagnose(
    *logs: str | os.PathLike[str], config: str | os.PathLike[str] | None = None, redact: bool = True
) -> Report:
    """Diagnoses one run, given as its files, folder or URLs. Raises `InputError` if they cannot be used."""
    if len(logs) == 1 and isinstance(logs[0], list | tuple):
        logs = tuple(logs[0])
    if not logs:
        raise InputError("name at least one log")
    settings = load_config(None if config is None else os.fspath(config))
    return Report(read_run([os.fspath(log) for log in logs], settings), redact)


def compare(
    good: str | os.PathLike[str],
    bad: str | os.PathLike[str],
    *,
    config: str | os.PathLike[str] | None = None,
    redact: bool = True,
) -> Comparison:
    """Compares two runs, each given as its log, folder or URL. Raises `InputError` if one cannot be used."""
    from logdoctor.comparison.build import compare_runs
    from logdoctor.report.comparison import FinishedComparison

    draft = compare_runs(os.fspath(good), os.fspath(bad), load_config(None if config is None else os.fspath(config)))
    return Comparison(*(FinishedComparison(draft, audience, redact) for audience in (Audience.OWNER, Audience.OTHERS)))


def _framed(page: str) -> str:
    """Returns a page in a frame, so that neither its style nor a notebook's disturbs the other."""
    style = "width: 100%; height: 720px; border: 0"
    return f'<iframe title="logdoctor" sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
