"""Home-made print lines: whatever `name: value` pairs the other parsers left.

Epoch [3/10], Step [100/600], Loss: 0.4120
{"step": 120, "train/loss": 2.31, "grad_norm": 1.2}
"""

import re
from collections.abc import Iterator

import numpy as np

from logdoctor.plugin import (
    LineFact,
    Marker,
    Parser,
    Pattern,
    Readings,
    Role,
    Rows,
    Tables,
    changes,
    number_steps,
    role_of,
)
from logdoctor_parsers._homemade import Floats, Mask, any_of, implied_roles, with_role
from logdoctor_parsers._priority import Priority

_HYPERPARAMETER = re.compile(
    r"(?i)batch.?size|seed|workers|weight.?decay|dropout|momentum|warmup|hidden|max.?(?:epoch|step)"
)
_NAMES_ITS_SPLIT = re.compile(r"(?i)train|val|test")
_TIMING = re.compile(r"(?i)time|elapsed")
_BLOCK_LINES = 40
_MOST_STRAY_WORDS = 12
_RECURRING = 3
"""So many readings make a series, where nothing else says that they come from a training loop."""


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Keeps the lines that come from a training loop, and sorts them: by step, by epoch, uncounted, validation."""
    rows = _with_unnamed_steps(_without_prose_and_code(tables["pairs"], tables["python.frame"]))
    epochs = rows.where(_is_heading(rows) & rows.has("epoch"))
    yield epochs.drop("step", "batch", *epochs.names)

    rows = _join_split_records(_without_strays(_under_validation_headings(rows, tables["validating"])), epochs)
    counted, own_epoch = rows.has("step") | rows.has("batch"), rows.has("epoch")
    if len(epochs):
        rows = rows.assign(epoch=np.where(own_epoch, rows["epoch"], rows.before(epochs, "epoch")))
    roles = implied_roles(rows.where(counted | own_epoch))
    training = with_role(rows, Role.LOSS, Role.GRAD_NORM, roles=roles)
    validation = with_role(rows, Role.VAL_LOSS, roles=roles) & ~training
    supporting = with_role(rows, Role.LR, Role.LOSS_SCALE, roles=roles) & ~training & ~validation

    # One name can mean a batch's loss on one kind of line and an epoch's sum on another, so kinds stay apart.
    steps = rows.where((training | supporting) & counted)
    steps = steps if _restarts_after_crashes(steps, tables["python.header"]) else number_steps(steps)
    by_epoch, loose = training & ~counted & own_epoch, training & ~counted & ~own_epoch
    has_steps = bool((training & counted).any())
    loose_leads = not has_steps and loose.sum() > 2 * by_epoch.sum()
    yield _before_first_validation(steps).meaning(Readings(roles=roles))
    yield rows.where(by_epoch | (supporting & ~counted & own_epoch)).meaning(
        Readings(roles=roles, summary=has_steps or bool(loose_leads))
    )
    yield _without_constants(rows.where(loose)).meaning(
        Readings(roles=roles, summary=not loose_leads or bool(loose.sum() < _RECURRING))
    )
    evaluations = rows.where(validation).meaning(Readings(roles=roles))
    is_global = not steps.has("batch").any() and bool((np.diff(evaluations["step"][evaluations.has("step")]) > 0).all())
    yield evaluations if is_global else evaluations.drop("step", "batch")


def _restarts_after_crashes(steps: Rows, tracebacks: Rows) -> bool:
    """Whether a traceback comes before every fall of the step. A crash loop would otherwise pass for epochs."""
    if not len(tracebacks) or steps.has("epoch").any():
        return False
    turns = np.flatnonzero(np.diff(steps["step"]) < 0) + 1
    crashed = changes(steps.before(tracebacks.assign(_line=tracebacks.lines), "_line"))
    return bool(len(turns) and crashed[turns].all())


def _has_counter(rows: Rows) -> Mask:
    """True for the rows that have a step, a batch or an epoch."""
    return any_of(rows, ("step", "batch", "epoch"))


def _is_heading(rows: Rows) -> Mask:
    """True for the rows that have few words, and no reading but a time."""
    return ~any_of(rows, (name for name in rows.names if not _TIMING.search(name))) & (rows[LineFact.STRAY_WORDS] <= 3)


def _without_prose_and_code(rows: Rows, frames: Rows) -> Rows:
    """Drops sentences, lists of settings, and the source lines that a traceback quotes."""
    counted = rows.has("step") | rows.has("batch")
    settings = sum((rows.has(name) for name in rows.names if _HYPERPARAMETER.search(name)), np.zeros(len(rows), int))
    is_config = (settings >= 2) & ~(counted & with_role(rows, Role.LOSS))
    quoted_source = ~counted & (rows.before(frames.assign(_line=frames.lines), "_line") == rows.lines - 1)
    wordy = rows[LineFact.STRAY_WORDS] > np.where(_has_counter(rows), _MOST_STRAY_WORDS, _MOST_STRAY_WORDS / 2)
    return rows.where(~(wordy | is_config | quoted_source))


def _with_unnamed_steps(rows: Rows) -> Rows:
    """Where no step is named, takes a leading `120:` for it, or another number without a name that rises evenly."""
    if (counted := rows.has("step")).sum() >= _RECURRING and (rows["step"] == rows["epoch"])[counted].all():
        return rows.drop("step", "total")
    if counted.any() or rows.has("batch").any():
        return rows
    if rows.has(LineFact.LABEL).any():
        return rows.rename({LineFact.LABEL: "step"})
    measured = with_role(rows, Role.LOSS) & rows.has(LineFact.UNNAMED) & ~rows.has("epoch")
    gaps = np.diff(rows[LineFact.UNNAMED][measured])
    if len(gaps) >= _RECURRING and np.median(gaps) > 0 and (gaps == np.median(gaps)).mean() > 0.8:
        return rows.drop(LineFact.UNNAMED, where=~measured).rename({LineFact.UNNAMED: "step"})
    return rows


def _under_validation_headings(rows: Rows, headings: Rows) -> Rows:
    """Marks as validation each loss that only ever follows a line such as `Test Error:`."""
    if not len(headings):
        return rows
    below = (rows.lines - rows.before(headings.assign(_line=headings.lines), "_line") <= 2) & ~_has_counter(rows)
    losses = [name for name in rows.names if role_of(name) is Role.LOSS]
    moved = [name for name in losses if below[rows.has(name)].all() and not _NAMES_ITS_SPLIT.search(name)]
    return rows.as_validation(*moved) if len(moved) < len(losses) else rows


def _without_strays(rows: Rows) -> Rows:
    """Drops rare values with no counter that look like pasted code, a setting, or an initial `inf`."""
    loose = ~_has_counter(rows)
    watched = [name for name in rows.names if role_of(name) in (Role.LOSS, Role.GRAD_NORM, Role.VAL_LOSS)]
    if not (loose & any_of(rows, watched)).any():
        return rows
    has_series = any(rows.has(name).sum() >= 3 * _RECURRING for name in watched)
    for name in watched:
        present, values = rows.has(name), rows[name]
        assigned = present & rows.has(LineFact.ASSIGNED)
        stray = np.zeros(len(rows), bool)
        if assigned.sum() < _RECURRING or 5 * assigned.sum() < present.sum():
            # `loss = nan` is the title of many a bug report, while `train_loss = nan` is a trainer's summary.
            is_title = np.isnan(values) & (role_of(name) is Role.LOSS and not _NAMES_ITS_SPLIT.search(name))
            is_initial = (values == 0) | np.isinf(values) | is_title
            stray = assigned & (is_initial | (has_series and role_of(name) is not Role.VAL_LOSS))
        if present.sum() < _RECURRING:
            # Beside a real series, a lone NaN may close an epoch; a lone constant or infinity is a setting.
            is_constant = has_series and role_of(name) is not Role.VAL_LOSS and not changes(values[present])[1:].any()
            stray |= present & loose & (np.isinf(values) | (is_constant & ~np.isnan(values)))
        if stray.any():
            rows = rows.drop(name, where=stray)
    return rows


def _join_split_records(rows: Rows, epochs: Rows) -> Rows:
    """Gives a step to values that are printed under a `Step 100` line, or on the line before their step."""
    uncounted = ~_has_counter(rows)
    if not (uncounted & with_role(rows, Role.LOSS, Role.GRAD_NORM, Role.VAL_LOSS, Role.LR)).any():
        return rows
    rows = rows.assign(_line=rows.lines)
    has_loss = with_role(rows, Role.LOSS, Role.VAL_LOSS)
    is_heading = _is_heading(rows)
    for counter in ("step", "batch"):
        counting = rows.has(counter)
        if not counting.any():
            continue
        headers = rows.where(counting & is_heading)
        heading = rows.before(headers, "_line")
        below = uncounted & (rows.lines - heading <= _BLOCK_LINES)
        below &= ~(rows.before(epochs.assign(_line=epochs.lines), "_line") > heading)
        below &= _once_per_heading(rows, below, heading)
        ends = rows.assign(_wrapped=np.where(has_loss | is_heading, np.nan, rows.lines)).where(counting)
        above = uncounted & ~below & (rows.after(ends, "_wrapped") <= rows.lines + 2)
        if (below | above).any():
            value = np.select([below, above], [rows.before(headers, counter), rows.after(ends, counter)], rows[counter])
            rows = rows.assign(**{counter: value}).drop(counter, where=np.isnan(value))
        if below.any() and counter == "step":
            rows = rows.assign(total=np.where(below, rows.before(headers, "total"), rows["total"]))
    if not rows.has("step").any() and not rows.has("batch").any():
        # Where nothing is finer than the epoch, its heading also dates the rate.
        dated = uncounted & with_role(rows, Role.LR) & ~has_loss & (len(epochs) >= _RECURRING)
        epoch = np.where(dated, rows.before(epochs, "epoch"), rows["epoch"])
        rows = rows.assign(epoch=epoch).drop("epoch", where=np.isnan(epoch))
    return rows


def _once_per_heading(rows: Rows, below: Mask, heading: Floats) -> Mask:
    """False for a loss that does not belong to the headings: one that is printed several times under each."""
    keep = np.ones(len(rows), bool)
    for name in rows.names:
        if role_of(name) is Role.LOSS:
            own = below & rows.has(name)
            if own.sum() > 2 * changes(heading[own]).sum():
                keep &= ~own
    return keep


def _before_first_validation(steps: Rows) -> Rows:
    """Marks as placeholders the `inf` or `nan` that step lines show until there is a validation loss."""
    for name in steps.names:
        if role_of(name) is Role.VAL_LOSS:
            finite = np.isfinite(steps[name])
            is_initial = steps.has(name) & ~np.logical_or.accumulate(finite)
            steps = steps.placeholders(name, is_initial & (finite.any() | np.isinf(steps[name])))
    return steps


def _without_constants(rows: Rows) -> Rows:
    """Drops a rare value that never changes, as a setting does, unless it is named like `train_loss`."""
    if {role_of(name) for name in rows.names} >= {Role.LOSS, Role.GRAD_NORM}:
        return rows
    for name in rows.names:
        values = rows[name][rows.has(name)]
        if np.isfinite(values).all() and np.ptp(values) == 0 and len(values) < 5:
            is_plain = _NAMES_ITS_SPLIT.search(name) and role_of(name) in (Role.LOSS, Role.VAL_LOSS)
            rows = rows if is_plain and values[0] % 1 else rows.drop(name)
    return rows


PARSER = Parser(
    name="generic",
    title="Home-made print lines",
    shows="any usual spelling of step, epoch, loss, validation loss, grad norm, scale and rate",
    hides="values with no name; a loss whose name does not say so, until it turns NaN",
    patterns=(
        Pattern(
            "validating",
            r"(?i)^[-=*# ]{0,80}+(?:running |start(?:ing)? )?(?:test(?:ing)?|validati(?:on|ng)|eval(?:uati(?:on|ng))?)"
            r"(?: (?:error|results?|set|metrics))?\W{0,80}+$",
            Marker(),
            cues=("\ntest", "test error", "\neval", "validation:", "validation.", "validating", "evaluating"),
            sample="Test Error:",
            priority=Priority.HARMLESS,
        ),
        Pattern(
            "pairs",
            "",
            cues=(
                *("loss", "lost", "cost", "norm", "grad", "epoch", "step", "iter", "batch", "scale", "entropy", "xent"),
                *(" nll", "nll ", "nll:", "nll=", " mse", "mse ", "mse:", "mse=", "bce:", "bce=", "errd", "errg"),
                *(" lr:", " lr=", " lr ", "train lr", "/lr:", "/lr=", "\nlr:", "\nlr=", "learning", "backward0>"),
                *("reward", "episode"),
                *("损失", "训练", "損失", "손실", "érdida"),
            ),
            sample="Epoch [3/10], Step [100/600], Loss: 0.4120",
            reads={"epoch": 3, "epochs": 10, "step": 100, "total": 600, "Loss": 0.412},
        ),
    ),
    interpret=_interpret,
)
