"""The Hugging Face Trainer 4 and 5, and what is built on it: TRL, LLaMA-Factory, ms-swift, axolotl.

{'loss': 2.3141, 'grad_norm': 3.1826, 'learning_rate': 4.9e-05, 'epoch': 0.06}
{'loss': '0', 'grad_norm': 'nan', 'learning_rate': '4.7e-05', 'epoch': '0.1224'}
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from logdoctor.plugin import (
    Average,
    Cause,
    Finish,
    Marker,
    NonFinite,
    Parser,
    Pattern,
    Readings,
    Rows,
    Start,
    Stop,
    Tables,
    changes,
)

_LOGS = Readings(average=Average.WINDOW, nan_as_zero=True)
_USUAL_INTERVALS = np.array([unit * 10**power for power in range(5) for unit in (1, 2, 2.5, 5)])
# DeepSpeed stores -1 for each parameter group whose norm is not finite, then takes the root of their squares.
_MASKED_NORMS = np.sqrt([2.0, 3.0])


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Gives the dicts their steps, which they do not print, and says where training finished."""
    evaluations, bars = tables["evaluation"], tables["tqdm.bar"]
    logs = _unmask_norms(tables["log"])
    per_epoch = _announced_steps_per_epoch(logs, tables["size"])
    if len(logs) and not logs.has("step").any():
        if len(bars := _training_bar(logs, bars)):
            logs = _with_steps_from_bar(logs, bars)
            counts = bars.where(changes(bars["batch"]) & (bars["batch"] > 0))
            yield counts.rename({"batch": "step", "batches": "total"}).meaning(Readings(progress="done"))
        elif per_epoch > 0:
            logs = _with_steps_from_epochs(logs, per_epoch)
    yield logs
    yield evaluations if evaluations.has("step").any() else _with_steps_of_logs(evaluations, logs)
    summaries = tables["summary"]
    yield summaries
    # The watchdog's stop is followed by an ordinary summary.
    stops = tables["watchdog"]
    yield stops
    for ends in (summaries, tables["metrics"]):
        last_stop, last_log = (ends.before(rows.assign(_line=rows.lines), "_line") for rows in (stops, logs))
        yield ends.where(~(last_stop > last_log)).meaning(Finish())


def _unmask_norms(logs: Rows) -> Rows:
    """Marks the values that DeepSpeed prints in place of a NaN grad norm."""
    norm, no_loss = logs["grad_norm"], logs["loss"] == 0
    stuck = ~changes(norm)
    stuck[:-1] |= stuck[1:]
    looks_masked = np.zeros(len(logs), bool)
    for masked in _MASKED_NORMS:
        looks_masked |= np.abs(norm - masked) < 3e-4
    return logs.hiding_nan("grad_norm", (norm == -1) | (looks_masked & (stuck | no_loss)) | ((norm == 1) & no_loss))


def _announced_steps_per_epoch(logs: Rows, sizes: Rows) -> float:
    """Returns the steps per epoch by the banner, or NaN. Evaluation's banner has no total batch size."""
    batch = sizes.where(sizes.has("_batch_size"))
    counts = batch.before(sizes.where(sizes.has("_examples")), "_examples") / np.maximum(batch["_batch_size"], 1)
    return float(np.ceil(counts[0])) if len(logs) and len(counts) and np.ptp(counts) == 0 else np.nan


def _training_bar(logs: Rows, bars: Rows) -> Rows:
    """Returns the frames of the bar that is drawn around the dicts. Evaluation and loading draw bars too."""
    near = np.concatenate([logs.after(bars, "batches"), logs.before(bars, "batches")])
    totals, counts = np.unique(near[~np.isnan(near)], return_counts=True)
    return bars.where(np.isin(bars["batches"], totals[counts * 3 >= counts.max(initial=0)]))


def _with_steps_from_bar(logs: Rows, bars: Rows) -> Rows:
    """Gives each dict the step of the frame after it, unless stdout was buffered and the dicts came in clumps."""
    following, preceding = logs.after(bars, "batch"), logs.before(bars, "batch")
    frame = np.where(np.isnan(following) | (following < preceding), preceding, following)
    logs = logs.assign(total=np.fmax(logs.after(bars, "batches"), logs.before(bars, "batches")))
    clumped = ~changes(frame)
    if clumped.mean() <= 0.1:
        return logs.assign(step=np.where(np.append(clumped[1:], False), np.nan, frame))
    # No dict can be ahead of the bar, which bounds the steps per epoch.
    epoch = logs["epoch"]
    usable = (epoch >= np.nanmax(epoch, initial=0) / 2) & (epoch > 0) & (frame > 0)
    return _with_steps_from_epochs(logs, np.min(frame[usable] / epoch[usable])) if usable.any() else logs


def _with_steps_from_epochs(logs: Rows, per_epoch: float) -> Rows:
    """Gives each dict the step that its rounded epoch implies: exact if a fixed interval fits, else approximate."""
    epoch = logs["epoch"]
    estimate = epoch * per_epoch
    runs = np.split(np.arange(len(epoch)), np.flatnonzero(np.diff(epoch) < 0) + 1)
    longest = max(runs, key=len)
    regular = longest[len(longest) > 2 :]  # `logging_first_step` adds a dict at step 1
    interval = (estimate[regular[-1]] - estimate[regular[0]]) / max(len(regular) - 1, 1)
    if interval > 0:
        usual = _USUAL_INTERVALS[np.abs(_USUAL_INTERVALS - interval).argmin()]
        snapped = max(round(usual if abs(usual - interval) < 0.06 * usual else interval), 1)
        firsts = [round(float(np.nan_to_num(estimate[run[0]])) / interval) for run in runs]
        step = np.concatenate([first + np.arange(len(run)) for first, run in zip(firsts, runs, strict=True)])
        step = (step + (snapped == 1 and step[0] == 0)).astype(np.float64) * snapped
        fitted = epoch * (step @ epoch) / (epoch @ epoch)
        if np.abs(step - fitted).max() <= max(snapped / 2, 0.01 * per_epoch):
            return logs.assign(step=np.maximum(step, 1))
    return logs.assign(step=np.round(estimate)).meaning(replace(_LOGS, approximate_steps=True))


def _with_steps_of_logs(evaluations: Rows, logs: Rows) -> Rows:
    """Gives each evaluation the step of the dict above it, scaled up if its epoch is later."""
    step, epoch = evaluations.before(logs, "step"), evaluations.before(logs, "epoch")
    with np.errstate(divide="ignore", invalid="ignore"):
        later = np.where(epoch > 0.5, np.round(step * evaluations["epoch"] / epoch), np.nan)
    return evaluations.assign(step=np.where(epoch == evaluations["epoch"], step, later))


PARSER = Parser(
    name="huggingface",
    title="Hugging Face Trainer",
    shows="the mean loss of each window, the last step's grad norm, the rate, evaluation",
    hides="the loss scale; a NaN loss prints as 0; the step needs the bar or the banner",
    patterns=(
        Pattern(
            "log",
            r"\{(?='loss': [^{}]{0,4000}'(?:learning_rate|epoch)': )(?P<pairs>[^{}]{0,6000})\}?",
            _LOGS,
            cues=("{'loss'",),
            sample="{'loss': 2.3141, 'grad_norm': 3.1826, 'learning_rate': 4.9e-05, 'epoch': 0.06}",
            reads={"epoch": 0.06, "loss": 2.3141, "grad_norm": 3.1826, "learning_rate": 4.9e-5},
        ),
        Pattern(
            "evaluation",
            r"\{(?P<pairs>'eval_[^{}]{0,6000})\}?",
            Readings(validation=True),
            cues=("{'eval_",),
            sample="{'eval_loss': '2.204', 'eval_runtime': '12.4', 'epoch': '0.5'}",
            reads={"epoch": 0.5, "eval_loss": 2.204, "eval_runtime": 12.4},
        ),
        Pattern(
            "summary",
            r"\{(?P<pairs>'train_runtime'[^{}]{0,2000})\}?",
            Readings(summary=True),
            cues=("{'train_runtime",),
            sample="{'train_runtime': 812.3, 'train_samples_per_second': 36.9, 'train_loss': 1.8731, 'epoch': 3.0}",
            reads={"epoch": 3, "train_runtime": 812.3, "train_samples_per_second": 36.9, "train_loss": 1.8731},
        ),
        Pattern(
            "start",
            r"\*{5} Running training \*{5}",
            Start(),
            cues=("running training",),
            sample="***** Running training *****",
        ),
        Pattern(
            "metrics",
            r"\*{5} train metrics \*{5}",
            Finish(),
            cues=("train metrics",),
            sample="***** train metrics *****",
        ),
        Pattern(
            "size",
            r"Num examples = (?P<_examples>\d[\d,]*+)"
            r"|Total train batch size \(w\. parallel, distributed & accumulation\) = (?P<_batch_size>\d[\d,]*+)",
            Marker(),
            cues=("num examples", "total train batch"),
            sample="  Num examples = 52,000",
            reads={"_examples": 52000},
        ),
        Pattern(
            "resume",
            r"(?:Continuing training from|Resuming training from checkpoint with epoch \d+ and) global step "
            r"(?P<step>\d+)",
            Start(resumed=True),
            cues=("global step",),
            sample="  Continuing training from global step 500",
            reads={"step": 500},
        ),
        Pattern(
            "watchdog",
            r"Loss is too high, stopping training",
            Stop(Cause.DIVERGED, "The trainer's loss watchdog stopped the run."),
            cues=("too high",),
            sample="Loss is too high, stopping training (loss_watchdog_threshold)",
        ),
        Pattern(
            "debug_overflow",
            r"Detected inf/nan during batch_number=(?P<step>\d+)",
            NonFinite(stops=True),
            cues=("inf/nan during",),
            sample="Detected inf/nan during batch_number=7",
            reads={"step": 7},
        ),
    ),
    interpret=_interpret,
    options={
        "fp32": "fp16=False",
        "bf16": "bf16=True instead of fp16=True",
        "lr": "learning_rate",
        "clip": "max_grad_norm",
        "warmup": "warmup_steps",
        "batch": "per_device_train_batch_size, with more gradient_accumulation_steps",
        "resume": "resume_from_checkpoint",
        "log_more": "logging_steps=1 and logging_nan_inf_filter=False",
    },
)
