"""Home-made print lines: whatever `name: value` pairs the other parsers left.

Epoch [3/10], Step [100/600], Loss: 0.4120
{"step": 120, "train/loss": 2.31, "grad_norm": 1.2}
"""

import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from logdoctor.plugin import Parser, Pattern, Readings, Role, Rows, Tables, number_steps, role_of

_Mask = NDArray[np.bool_]
_TRAINING = (Role.LOSS, Role.GRAD_NORM)
_HYPERPARAMETER = re.compile(
    r"(?i)batch.?size|seed|workers|weight.?decay|dropout|momentum|warmup|hidden|max.?(?:epoch|step)"
)
_NAMES_ITS_SPLIT = re.compile(r"(?i)train|val|test")
_BLOCK_LINES = 15
_MOST_STRAY_WORDS = 12


def _interpret(tables: Tables) -> Iterator[Rows]:
    rows = _without_prose_and_code(tables["pairs"], tables["python.frame"])
    if not rows.has("step").any() and not rows.has("batch").any() and rows.has("_label").any():
        rows = rows.rename({"_label": "step"})
    bare = ~_any_of(rows, rows.names) & (rows["_stray_words"] <= 3)
    epochs = rows.where(bare & rows.has("epoch"))
    yield epochs.drop("step", "batch")

    rows = _join_split_records(rows, bare)
    counted = rows.has("step") | rows.has("batch")
    training = _any_of(rows, [name for name in rows.names if role_of(name) in _TRAINING])
    validation = _any_of(rows, [name for name in rows.names if role_of(name) is Role.VAL_LOSS])
    supporting = _any_of(rows, [name for name in rows.names if role_of(name) in (Role.LR, Role.LOSS_SCALE)])
    own_epoch = rows.has("epoch")
    if len(epochs):
        rows = rows.assign(epoch=np.where(own_epoch, rows["epoch"], rows.before(epochs, "epoch")))

    # One name can mean a batch's loss on one kind of line and an epoch's sum on another, so kinds stay apart.
    kinds = [training & counted, training & ~counted & own_epoch, training & ~counted & ~own_epoch]
    main = 0 if kinds[0].any() else 1 if 2 * kinds[1].sum() >= kinds[2].sum() else 2
    steps = _with_scale(number_steps(rows.where(kinds[0] | (supporting & counted & ~validation))))
    yield steps
    yield rows.where(kinds[1] | (supporting & ~training & ~validation & ~counted & own_epoch)).meaning(
        Readings(summary=main != 1)
    )
    yield _supported(rows.where(kinds[2])).meaning(Readings(summary=main != 2 or kinds[2].sum() < 3))
    evaluations = rows.where(validation & ~training)
    is_global = not steps.has("batch").any() and bool((np.diff(evaluations["step"][evaluations.has("step")]) > 0).all())
    yield evaluations if is_global else evaluations.drop("step", "batch")


def _any_of(rows: Rows, names: list[str]) -> _Mask:
    found = np.zeros(len(rows), bool)
    for name in names:
        found |= rows.has(name)
    return found


def _without_prose_and_code(rows: Rows, frames: Rows) -> Rows:
    counted = rows.has("step") | rows.has("batch")
    settings = sum((rows.has(name) for name in rows.names if _HYPERPARAMETER.search(name)), np.zeros(len(rows)))
    quoted_source = rows.before(frames.assign(_line=frames.lines), "_line") == rows.lines - 1
    wordy = rows["_stray_words"] > np.where(counted | rows.has("epoch"), _MOST_STRAY_WORDS, _MOST_STRAY_WORDS / 2)
    return rows.where(~wordy & (counted | ((settings < 2) & ~quoted_source)))


def _join_split_records(rows: Rows, bare: _Mask) -> Rows:
    """Gives a step to values that are printed under a `Step 100` line, or on the line before their step."""
    rows = rows.assign(_line=rows.lines)
    for counter in ("step", "batch"):
        headers = rows.where(bare & rows.has(counter))
        uncounted = ~rows.has("step") & ~rows.has("batch") & ~rows.has("epoch")
        below = uncounted & (rows.lines - rows.before(headers, "_line") <= _BLOCK_LINES)
        counting = rows.where(rows.has(counter))
        lacks_loss = ~_any_of(counting, [name for name in counting.names if role_of(name) is Role.LOSS])
        counting = counting.assign(_wrapped=np.where(lacks_loss & bool(len(counting.names)), counting.lines, np.nan))
        above = uncounted & ~below & (rows.after(counting, "_wrapped") <= rows.lines + 2)
        if (below | above).any():
            value = np.where(
                below, rows.before(headers, counter), np.where(above, rows.after(counting, counter), rows[counter])
            )
            rows = rows.assign(**{counter: value}).drop(counter, where=np.isnan(value))
    return rows


def _with_scale(rows: Rows) -> Rows:
    """A bare `scale` is a loss scale if it is made of powers of two, some of them large."""
    for name in rows.names:
        if name.lower() == "scale":
            scale = rows[name][rows[name] > 0]
            if len(scale) and scale.max() >= 128 and (np.abs(np.log2(scale) % 1 - 0.5) > 0.49).mean() > 0.5:
                return rows.meaning(Readings(roles={name: Role.LOSS_SCALE}))
    return rows


def _supported(rows: Rows) -> Rows:
    """With no counter, a value that never changes is a setting or a line of code, unless its name is plain."""
    if {role_of(name) for name in rows.names} >= {Role.LOSS, Role.GRAD_NORM}:
        return rows
    for name in rows.names:
        values = rows[name][rows.has(name)]
        if np.isfinite(values).all() and np.ptp(values) == 0 and len(values) < 5:
            if not (_NAMES_ITS_SPLIT.search(name) and role_of(name) in (Role.LOSS, Role.VAL_LOSS) and values[0] % 1):
                rows = rows.drop(name)
    return rows


PARSER = Parser(
    name="generic",
    title="Home-made print lines",
    shows="any usual spelling of step, epoch, loss, validation loss, grad norm, scale and rate",
    hides="values with no name, and losses whose name does not say so",
    patterns=(
        Pattern(
            "pairs",
            "",
            cues=(
                *("loss", "lost", "cost", "norm", "grad", "epoch", "step", "iter", "batch", "scale", "entropy", "xent"),
                *(" nll", "nll ", "nll:", "nll=", " mse", "mse ", "mse:", "mse=", "bce:", "bce=", "errd", "errg"),
                *(" lr:", " lr=", " lr ", "learning", "损失", "训练"),
            ),
            sample="Epoch [3/10], Step [100/600], Loss: 0.4120",
        ),
    ),
    interpret=_interpret,
)
