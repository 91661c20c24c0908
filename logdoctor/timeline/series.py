"""Turns tables of readings into series, and picks the one that stands for the run."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from logdoctor.model.arrays import Floats
from logdoctor.model.timeline import Series, whole
from logdoctor.model.vocabulary import Overflow, Readings, Role
from logdoctor.parsing.counters import changes
from logdoctor.parsing.interpret import Table
from logdoctor.parsing.roles import is_adversarial, role_of, words_of
from logdoctor.parsing.rows import HIDDEN_NAN, MEAN, PLACEHOLDER, VALIDATION, Rows, columns, positions

_MEANS_TOTAL = frozenset(
    words_of(
        "loss train training tr total tot lm step reduced net main all batch minibatch iter iteration value current"
    )
)
_MEANS_AVERAGE = frozenset(words_of("avg average avr mean running smoothed ema epoch"))


def absent(length: int) -> Floats:
    return np.broadcast_to(np.nan, length)


def _counters(rows: Rows) -> tuple[Floats, Floats, Floats]:
    step, epoch, batch = (rows[n] if n in columns(rows) else absent(len(rows)) for n in ("step", "epoch", "batch"))
    return step, epoch, batch


def _pick(values: NDArray[Any], rows: NDArray[np.int64] | None) -> NDArray[Any]:
    if rows is None:
        return values
    return np.broadcast_to(values[0], len(rows)) if values.strides == (0,) else values[rows]


def _last(rows: Rows, counter: str) -> int | None:
    return whole(columns(rows)[counter].values[-1]) if counter in columns(rows) else None


def series_of(tables: Sequence[Table], source: int, roles: Mapping[str, Role]) -> list[Series]:
    found: dict[tuple[Any, ...], list[Series]] = {}
    for table in tables:
        for series in _table_series(table, source, roles):
            key = (series.name, series.role, series.rank, series.summary, series.format)
            found.setdefault(key, []).append(series)
    joined = [_without_echoes(join(parts)) for parts in found.values()]
    return _once_per_rank(joined)


def _table_series(table: Table, source: int, roles: Mapping[str, Role]) -> Iterator[Series]:
    rows, means = table.rows, table.rows.means
    counters = _counters(rows)
    if isinstance(means, Overflow) and means.reading:
        scale = np.where(np.isnan(rows["scale"]), rows["old_scale"], rows["scale"])
        scalers = np.nan_to_num(rows["scaler"], nan=-1)
        for scaler in np.unique(scalers):
            name = "loss scale" if scaler < 0 else f"loss scaler {scaler:.0f}"
            everything = Series(
                name, Role.LOSS_SCALE, source, table.rank, table.parser, positions(rows), scale, *counters
            )
            if len(series := everything.take((scalers == scaler) & ~np.isnan(scale))):
                yield series
    if not isinstance(means, Readings):
        return
    for column in rows.names:
        where, values = columns(rows)[column]
        name = column.removeprefix(VALIDATION)
        role = roles.get(name) or means.roles.get(name) or _role(name, means)
        if means.validation or name != column:
            role = Role.VAL_LOSS if role in (Role.LOSS, Role.VAL_LOSS) else role if role is Role.LR else Role.OTHER
        step, epoch, batch = (_pick(counter, where) for counter in counters)
        has_mean = column + MEAN in columns(rows) and role is Role.LOSS
        yield Series(
            *(name, role, source, table.rank, table.parser, _pick(positions(rows), where), values, step, epoch, batch),
            average=means.average,
            summary=means.summary,
            approximate_steps=means.approximate_steps,
            total=_last(rows, "total"),
            per_epoch=_last(rows, "batches"),
            hidden=_pick(rows.has(column + HIDDEN_NAN), where) if column + HIDDEN_NAN in columns(rows) else None,
            placeholder=_pick(rows.has(column + PLACEHOLDER), where) if column + PLACEHOLDER in columns(rows) else None,
            mean=_pick(np.where(rows.has(column + MEAN), rows[column + MEAN], 0), where) if has_mean else None,
        )


def _role(name: str, means: Readings) -> Role:
    role = role_of(name)
    return means.default_role if role is Role.OTHER else role


def join(parts: Sequence[Series]) -> Series:
    if len(parts) == 1:
        return parts[0]
    order = np.argsort(np.concatenate([part.position for part in parts]), kind="stable")
    arrays: dict[str, Any] = {}
    for name in ("position", "value", "step", "epoch", "batch", "hidden", "placeholder", "mean"):
        pieces = [getattr(part, name) for part in parts]
        if all(piece is not None and piece.strides == (0,) and np.isnan(piece[:1]).all() for piece in pieces):
            arrays[name] = absent(len(order))
        elif any(piece is not None for piece in pieces):
            filled = [np.zeros(len(part), bool) if p is None else p for part, p in zip(parts, pieces, strict=True)]
            arrays[name] = np.concatenate(filled)[order]
    for name in ("total", "per_epoch"):
        arrays[name] = next((getattr(part, name) for part in parts if getattr(part, name)), None)
    return replace(parts[0], **arrays)


def _without_echoes(series: Series) -> Series:
    """Two log handlers, or ranks with no prefix, print one reading again at the same step."""
    same_step = series.step[1:] == series.step[:-1]
    if not same_step.any():
        return series
    return series.take(np.concatenate([[True], ~same_step]) | changes(series.value))


def _once_per_rank(found: Sequence[Series]) -> list[Series]:
    first: dict[tuple[str, Role, bool], Series] = {}
    kept = []
    for series in found:
        other = first.setdefault((series.name, series.role, series.summary), series)
        if other.rank == series.rank or not np.array_equal(other.value, series.value, equal_nan=True):
            kept.append(series)
    return kept


def promote_summaries(found: Iterable[Series]) -> list[Series]:
    """A summary counts as readings where nothing else tells the same."""
    found = list(found)
    told = {_subject(series) for series in found if not series.summary}
    return [replace(s, summary=False) if s.summary and _subject(s) not in told else s for s in found]


def _subject(series: Series) -> tuple[Role, str]:
    return series.role, series.name if series.role is Role.OTHER else ""


def unmask_zero_losses(found: Sequence[Series]) -> list[Series]:
    """A loss of exactly 0 at a step whose grad norm is NaN is a trainer's stand-in for NaN, in any kind of file."""
    norms = [series.measured for series in found if series.role is Role.GRAD_NORM]
    broken = [norm.take(bad) for norm in norms if (bad := ~np.isfinite(norm.value)).any()]
    unmasked = []
    for series in found:
        if broken and series.role is Role.LOSS and is_total(series.name) and (zero := series.value == 0).any():
            beside = np.zeros(len(series), bool)
            for norm in broken:
                beside |= np.isin(series.step, norm.step) | np.isin(series.position, norm.position)
            series = replace(series, hidden=(zero & beside) | (False if series.hidden is None else series.hidden))
        unmasked.append(series)
    return unmasked


def is_total(name: str) -> bool:
    return set(words_of(name)) <= _MEANS_TOTAL | _MEANS_AVERAGE and not is_adversarial(name)


def main_series(found: Iterable[Series]) -> Series | None:
    """The total loss, else another loss, else whatever training printed most."""
    usable = [series for series in found if len(series) and not series.summary and series.role is not Role.OTHER]
    order = (Role.LOSS, Role.GRAD_NORM, Role.VAL_LOSS, Role.LR, Role.STEP_TIME, Role.THROUGHPUT)
    for role in order:
        if candidates := [series for series in usable if series.role is role]:
            longest = max(map(len, candidates))
            return min(candidates, key=lambda series: _preference(series, longest))
    return None


def _preference(series: Series, longest: int) -> tuple[Any, ...]:
    words = set(words_of(series.name))
    return (
        len(series) * 4 < longest,
        not is_total(series.name),
        is_adversarial(series.name),
        bool(words & _MEANS_AVERAGE),
        "total" not in words,
        -1 if series.rank is None else series.rank,
        -len(series),
    )


def track_of(main: Series | None, tables: Sequence[Table], source: int) -> Series | None:
    """The main series' lines, and those that only mark a step. Another parser may count steps differently."""
    marks = [
        Series(
            *("progress", Role.OTHER, source, table.rank, table.parser, positions(table.rows)),
            np.broadcast_to(float(table.rows.means.progress == "begun"), len(table.rows)),
            *_counters(table.rows),
            total=_last(table.rows, "total"),
            per_epoch=_last(table.rows, "batches"),
        )
        for table in tables
        if isinstance(table.rows.means, Readings) and table.rows.means.progress
    ]
    if main is None or (marks and main.role is not Role.LOSS):
        return max(marks, key=len, default=None)
    own = [mark for mark in marks if mark.format == main.format and mark.rank == main.rank]
    plain = replace(main, value=np.broadcast_to(0.0, len(main)), hidden=None, placeholder=None, mean=None)
    # Where every reading lies under a mark, the marks alone are enough.
    if len(own) == 1 and len(own[0]) >= len(main) and own[0].step[-1] >= main.step[-1] and not main.approximate_steps:
        return replace(own[0], total=own[0].total or main.total)
    return join([plain, *own])
