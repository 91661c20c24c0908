"""The Hugging Face Trainer 4 and 5, and what is built on it: TRL, LLaMA-Factory, ms-swift, axolotl.

{'loss': 2.3141, 'grad_norm': 3.1826, 'learning_rate': 4.9e-05, 'epoch': 0.06}
{'loss': '0', 'grad_norm': 'nan', 'learning_rate': '4.7e-05', 'epoch': '0.1224'}
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from logdoctor.plugin import (
    Average,
    Cause,
    Finish,
    KnownError,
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

_Floats = NDArray[np.float64]
_USUAL_INTERVALS = np.array([unit * 10**power for power in range(5) for unit in (1, 2, 2.5, 5)])
# DeepSpeed stores -1 for each parameter group whose norm is not finite, then takes the root of their squares.
_MASKED_NORMS = np.sqrt([2.0, 3.0])


def _interpret(tables: Tables) -> Iterator[Rows]:
    logs, evaluations, bars = _unmask(tables["log"]), tables["evaluation"], tables["tqdm.bar"]
    if not logs.has("step").any() and len(logs) and len(bars):
        bars = _training_bar(logs, bars)
        logs = _with_steps(logs, bars)
        yield (
            bars.where(changes(bars["batch"]) & (bars["batch"] > 0))
            .rename({"batch": "step", "batches": "total"})
            .meaning(Readings(progress="done"))
        )
    yield logs
    if not evaluations.has("step").any():
        step, epoch = evaluations.before(logs, "step"), evaluations.before(logs, "epoch")
        with np.errstate(divide="ignore", invalid="ignore"):
            later = np.round(step * evaluations["epoch"] / epoch)
        evaluations = evaluations.assign(
            step=np.where(epoch == evaluations["epoch"], step, np.where(epoch > 0.5, later, np.nan))
        )
    yield evaluations
    yield tables["summary"]
    yield tables["summary"].meaning(Finish())


def _unmask(logs: Rows) -> Rows:
    loss, norm = logs["loss"], logs["grad_norm"]
    stuck = ~changes(norm)
    stuck[:-1] |= stuck[1:]
    looks_masked = np.isclose(norm[:, None], _MASKED_NORMS, rtol=2e-4).any(axis=1)
    logs = logs.hiding_nan(
        "grad_norm", (norm == -1) | (looks_masked & (stuck | (loss == 0))) | ((norm == 1) & (loss == 0))
    )
    # With no norm to tell, a zero is a masked NaN if it came all at once. An RL loss really is about 0.
    if not logs.has("grad_norm").any() and not any("reward" in name for name in logs.names):
        nonzero = np.flatnonzero(loss != 0)
        first_zero = nonzero[-1] + 1 if len(nonzero) else 0
        is_sudden = np.median(loss[nonzero[-5:]]) > 0.01 if len(nonzero) else True
        if is_sudden and len(loss) - first_zero >= 2:
            logs = logs.hiding_nan("loss", np.arange(len(loss)) >= first_zero)
    return logs


def _training_bar(logs: Rows, bars: Rows) -> Rows:
    """Evaluation and loading draw bars too, but the one around the dicts is the training bar."""
    near = np.concatenate([logs.after(bars, "batches"), logs.before(bars, "batches")])
    totals, counts = np.unique(near[~np.isnan(near)], return_counts=True)
    return bars.where(np.isin(bars["batches"], totals[counts * 3 >= counts.max(initial=0)]))


def _with_steps(logs: Rows, bars: Rows) -> Rows:
    """The frame after a dict shows its step, unless stdout was buffered and the dicts came late, in clumps."""
    following, preceding = logs.after(bars, "batch"), logs.before(bars, "batch")
    frame = np.where(np.isnan(following) | (following < preceding), preceding, following)
    logs = logs.assign(total=np.fmax(logs.after(bars, "batches"), logs.before(bars, "batches")))
    clumped = ~changes(frame)
    if clumped.mean() <= 0.1:
        return logs.assign(step=np.where(np.append(clumped[1:], False), np.nan, frame))
    step, exact = _steps_from_epochs(logs["epoch"], frame)
    return logs.assign(step=step).meaning(Readings(average=Average.WINDOW, approximate_steps=not exact))


def _steps_from_epochs(epoch: _Floats, frame: _Floats) -> tuple[_Floats, bool]:
    """No dict can be ahead of the bar, which bounds the steps per epoch; and dicts come at a fixed interval."""
    runs = np.split(np.arange(len(epoch)), np.flatnonzero(np.diff(epoch) < 0) + 1)
    longest = max(runs, key=len)
    usable = (epoch >= np.nanmax(epoch, initial=0) / 2) & (epoch > 0) & (frame > 0)
    if not usable.any() or len(longest) < 2:
        return np.full(len(epoch), np.nan), False
    per_epoch = np.min(frame[usable] / epoch[usable])
    estimate = epoch * per_epoch
    interval = (estimate[longest[-1]] - estimate[longest[0]]) / (len(longest) - 1)
    usual = _USUAL_INTERVALS[np.abs(_USUAL_INTERVALS - interval).argmin()]
    snapped = max(round(usual if abs(usual - interval) < 0.06 * usual else interval), 1)
    if not interval > 0:
        return np.round(estimate), False
    estimate *= snapped / interval
    step = np.concatenate([(max(round(estimate[run[0]] / snapped), 1) + np.arange(len(run))) * snapped for run in runs])
    if np.abs(step - estimate).max() <= max(snapped / 2, 0.01 * per_epoch):
        return step.astype(np.float64), True
    return np.round(epoch * per_epoch), False


PARSER = Parser(
    name="huggingface",
    title="Hugging Face Trainer",
    shows="the mean loss of each window, the last step's grad norm, the rate, evaluation",
    hides="the loss scale; a NaN loss prints as 0; the step needs the bar",
    patterns=(
        Pattern(
            "log",
            r"\{(?='loss': [^{}]{0,4000}'(?:learning_rate|epoch)': )(?P<pairs>[^{}]{0,6000})\}?",
            Readings(average=Average.WINDOW),
            cues=("{'loss'",),
            sample="{'loss': 2.3141, 'grad_norm': 3.1826, 'learning_rate': 4.9e-05, 'epoch': 0.06}",
        ),
        Pattern(
            "evaluation",
            r"\{(?P<pairs>'eval_[^{}]{0,6000})\}?",
            Readings(validation=True),
            cues=("{'eval_",),
            sample="{'eval_loss': '2.204', 'eval_runtime': '12.4', 'epoch': '0.5'}",
        ),
        Pattern(
            "summary",
            r"\{(?P<pairs>'train_runtime'[^{}]{0,2000})\}?",
            Readings(summary=True),
            cues=("{'train_runtime",),
            sample="{'train_runtime': 812.3, 'train_samples_per_second': 36.9, 'train_loss': 1.8731, 'epoch': 3.0}",
        ),
        Pattern(
            "start",
            r"\*{5} Running training \*{5}",
            Start(),
            cues=("running training",),
            sample="***** Running training *****",
        ),
        Pattern(
            "resume",
            r"(?:Continuing training from|Resuming training from checkpoint with epoch \d+ and) global step (?P<step>\d+)",
            Start(resumed=True),
            cues=("global step",),
            sample="  Continuing training from global step 500",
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
        ),
    ),
    errors=(
        KnownError(
            r"Attempting to unscale FP16 gradients",
            Stop(
                Cause.ERROR,
                "The trainable weights are in fp16, and mixed precision needs them in fp32.",
                "Load the model, or cast its trainable parameters, to float32; or train with bf16.",
            ),
            sample="ValueError: Attempting to unscale FP16 gradients.",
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
