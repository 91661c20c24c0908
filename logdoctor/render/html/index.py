"""The index of a sweep: a sortable table of its runs, under their loss curves."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote

import numpy as np

from logdoctor.pipeline import Analysis
from logdoctor.render import facts
from logdoctor.render.charts.axis import STEP, Axis
from logdoctor.render.charts.downsample import keep_extremes
from logdoctor.render.handover import Censor
from logdoctor.report.schema import ReportData

Curve = list[tuple[float, float]]

_CURVE_BUCKETS = 50
_VERDICTS = ("failed", "degraded", "unknown", "healthy")


class Run(NamedTuple):
    name: str
    link: str
    verdict: str
    headline: str
    cause: str
    onset: tuple[int, bool] | None
    last_step: int | None
    checkpoint: str
    checkpoint_step: int | None


def loss_curve(analysis: Analysis) -> Curve:
    """Steps and values of the main loss, NaN included. Without steps, the readings are counted from 1."""
    parts = [(attempt, attempt.loss) for attempt in analysis.timeline.attempts if attempt.loss]
    if not parts:
        return []
    axis, value = Axis(parts), np.concatenate([series.value for _, series in parts])
    x = np.arange(1.0, len(value) + 1)
    if axis.unit == STEP:
        x = np.concatenate([axis.of_series(attempt, series) for attempt, series in parts])
    x, value = x[~np.isnan(x)], value[~np.isnan(x)]
    kept = keep_extremes(x, value, _CURVE_BUCKETS)
    return list(zip(x[kept].tolist(), value[kept].tolist(), strict=True))


def render_index(
    runs: Sequence[tuple[ReportData, Curve, str]],
    errors: Sequence[tuple[str, str]],
    shared: Sequence[str],
    redact: bool,
) -> str:
    """Each run comes with its curve and the file name of its post-mortem."""
    # The workers of a scan import this module for `loss_curve`, and need neither matplotlib nor Jinja for it.
    from logdoctor.render.charts.overlay import overlay
    from logdoctor.render.html.page import render_page

    censor = Censor(redact, (data for data, _, _ in runs), (source for source, _ in errors))
    names = [censor.quote(data["sources"][0]) for data, _, _ in runs]
    folder = _common_folder(names)
    rows = [_run(name[len(folder) :], link, data, censor) for name, (data, _, link) in zip(names, runs, strict=True)]
    counts = Counter(row.verdict for row in rows)
    return render_page(
        "index",
        runs=rows,
        folder=folder,
        verdicts=_VERDICTS,
        counts={verdict: counts[verdict] for verdict in _VERDICTS if counts[verdict]},
        shared=[censor.sentence(sentence) for sentence in shared],
        errors=[(censor.quote(source), censor.sentence(message)) for source, message in errors],
        overlay=overlay([curve for _, curve, _ in runs]),
        redaction=censor.statement(),
    )


def _common_folder(names: list[str]) -> str:
    first = names[0] if names else ""
    folders = (first[: end + 1] for end in reversed(range(len(first))) if first[end] in "/\\")
    return next((folder for folder in folders if all(name.startswith(folder) for name in names)), "")


def _run(name: str, link: str, data: ReportData, censor: Censor) -> Run:
    saved, exception = data["last_good_checkpoint"], data["ending"]["exception"]
    return Run(
        name,
        quote(link.lstrip("/"), errors="surrogateescape"),
        data["verdict"],
        censor.sentence(data["headline"]),
        ", ".join(filter(None, [data["root_cause"], exception and censor.quote(exception)])),
        facts.onset(data),
        data["attempts"][-1]["last_step"],
        censor.quote(saved["path"] or facts.checkpoint_place(saved)) if saved else "",
        saved["step"] if saved else None,
    )
