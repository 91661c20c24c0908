"""NVIDIA dllogger 0.1 to 1.1, console and JSON, as the DeepLearningExamples models use it.

DLL 2020-10-30 22:47:30.114633 - (12, 40) glob_iter/iters_per_epoch : 2440/200
DLLL {"timestamp": "1614852673.1", ..., "type": "LOG", "step": [3, 17], "data": {"loss": NaN}}
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from logdoctor.plugin import (
    NUMBER,
    Checkpoint,
    Finish,
    Marker,
    Overflow,
    Parser,
    Pattern,
    Readings,
    Rows,
    Setting,
    Start,
    Tables,
    merge,
    number_steps,
)

_CONSOLE = r"DLL \d{4}-\d\d-\d\d [\d:.]{8,15} - "
# Up to the step, on the console or in the JSON file.
_HEAD = rf'(?:{_CONSOLE}|DLLL \{{[^{{}}]{{0,200}}?"step": )'
# Between the step and the values.
_DATA = r'(?:, "data": \{| )'
_EPOCH_AND_BATCH = rf"{_HEAD}[(\[](?P<epoch>\d+), (?P<batch>\d+)(?:\.\d)?[)\]]{_DATA}"
_EPOCH_AND_ITER = rf"{_CONSOLE}epoch (?P<epoch>\d+) \| iter (?P<batch>\d+)/(?P<batches>\d+) \|"
_PARAMETER = rf'{_HEAD}"?PARAMETER"?{_DATA}"?'
_CUES = ("dll 0", "dlll")
_TIME = "DLL 2021-03-04 10:11:13.000100 - "
# Each model's script has its own flags. Tacotron 2, WaveGlow and FastPitch share these.
_SPEECH_OPTIONS = {
    "fp32": "drop --amp",
    "lr": "--learning-rate",
    "clip": "--grad-clip-thresh",
    "batch": "--batch-size",
    "resume": "--checkpoint-path",
}
_HIFIGAN_OPTIONS = {"fp32": "drop --amp", "lr": "--learning_rate", "batch": "--batch_size"}
_BERT_OPTIONS = {
    "fp32": "drop --amp and --fp16",
    "lr": "--learning_rate",
    "warmup": "--warmup_proportion",
    "batch": "--train_batch_size",
    "resume": "--resume_from_checkpoint with --resume_step",
}
_RESNET_OPTIONS = {"fp32": "drop --amp", "lr": "--lr", "batch": "--batch-size", "resume": "--resume"}


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the readings with their global step, for which each model has its own convention."""
    yield from _lines_counted_by_tuple(tables["begun"], tables["metrics"], tables["triple"])
    yield number_steps(merge(tables["fastpitch"], tables["hifigan"]), first_epoch=1)
    yield number_steps(tables["resnet"])
    # NVLOG, which came before DLLogger, gives the batch on a line of its own.
    values, batches = tables["nvlog"], number_steps(tables["nvlog_batch"], first_epoch=0)
    yield values.assign(step=values.before(batches, "step"), epoch=values.before(batches, "epoch"))


def _lines_counted_by_tuple(begun: Rows, metrics: Rows, triples: Rows) -> Iterator[Rows]:
    """Yields the lines whose step is a tuple of two or three numbers.

    Tacotron 2 and WaveGlow begin each step with a `glob_iter` line, and use three numbers only for validation.
    """
    yield begun
    if len(begun):
        yield metrics.assign(step=_global_step(metrics, begun))
        yield _note_on_resume(begun)
        yield triples.drop("batch", "batches").meaning(Readings(validation=True, summary=True))
    else:
        yield number_steps(metrics.rename({"batch": "step"}))
        yield number_steps(triples, first_epoch=1)


def _note_on_resume(begun: Rows) -> Rows:
    """Returns a setting that says from which epoch the steps count, or no rows if they count from the first."""
    last = begun.where(np.arange(len(begun)) == len(begun) - 1)
    epoch = last["epoch"] - (last["step"] - last["batch"]) // np.maximum(last["batches"], 1)
    note = f"glob_iter, which counts from a resume at epoch {epoch[0]:.0f}"
    return last.assign(value=note).where(epoch > 0).meaning(Setting("steps"))


def _global_step(metrics: Rows, begun: Rows) -> NDArray[np.float64]:
    """Returns the `glob_iter` of each row of metrics, from its epoch and batch.

    `glob_iter` counts from the start of this process, so its offset from those two holds until a restart.
    """
    offsets = begun.assign(_offset=begun["step"] - begun["epoch"] * begun["batches"] - begun["batch"])
    offset, per_epoch = metrics.before(offsets, "_offset"), metrics.before(offsets, "batches")
    above_the_first = np.isnan(offset)
    offset[above_the_first] = offsets["_offset"][0]
    per_epoch[above_the_first] = offsets["batches"][0]
    return offset + metrics["epoch"] * per_epoch + metrics["batch"]


PARSER = Parser(
    name="dllogger",
    title="NVIDIA DLLogger",
    shows="what the script logs, usually loss and speed at every step; its parameters",
    hides="the grad norm in most models; the JSON file has no overflows or tracebacks",
    patterns=(
        Pattern(
            "begun",
            rf'{_EPOCH_AND_BATCH}"?glob_iter/iters_per_epoch"? ?: "?(?P<step>\d+)/(?P<batches>\d+)',
            Readings(progress="begun"),
            cues=_CUES,
            sample=f"{_TIME}(12, 40) glob_iter/iters_per_epoch : 2440/200 ",
            reads={"epoch": 12, "batch": 40, "step": 2440, "batches": 200},
            options=_SPEECH_OPTIONS,
        ),
        # Unlike in the other lines, the second number is the global step.
        Pattern(
            "new_rate",
            rf'{_HEAD}[(\[](?P<epoch>\d+), (?P<step>\d+)[)\]]{_DATA}"?learning_rate changed"? ?: "?{NUMBER} -> '
            rf"(?P<learning_rate>{NUMBER})",
            cues=_CUES,
            sample=f"{_TIME}(2, 40) learning_rate changed : 0.001 -> 0.0001 ",
            reads={"epoch": 2, "step": 40, "learning_rate": 0.0001},
        ),
        Pattern(
            "metrics",
            _EPOCH_AND_BATCH,
            Readings(pairs="after"),
            cues=_CUES,
            sample=f"{_TIME}(12, 40) train_loss : -4.25 ",
            reads={"epoch": 12, "batch": 40, "train_loss": -4.25},
        ),
        Pattern(
            "triple",
            rf"{_HEAD}[(\[](?P<epoch>\d+), (?P<batch>\d+), (?P<batches>\d+)[)\]]{_DATA}",
            Readings(pairs="after"),
            cues=_CUES,
            sample=f"{_TIME}(12, 2600, 0) val_items_per_sec : 99000.0 ",
            reads={"epoch": 12, "batch": 2600, "batches": 0, "val_items_per_sec": 99000},
        ),
        Pattern(
            "epoch",
            rf"{_HEAD}[(\[](?P<epoch>\d+),?[)\]]{_DATA}|{_CONSOLE}(?:epoch (?P<epoch>\d+) \| (?=avg|EMA)"
            r"|Epoch: (?P<epoch>\d+) (?!Iteration))",
            Readings(pairs="after", summary=True),
            cues=_CUES,
            sample=f"{_TIME}(12,) val_loss : -4.4 ",
            reads={"epoch": 12, "val_loss": -4.4},
        ),
        Pattern(
            "step",
            rf"{_HEAD}(?P<step>\d+){_DATA}",
            Readings(pairs="after"),
            cues=_CUES,
            sample=f"{_TIME}120 loss : 0.61 None",
            reads={"step": 120, "loss": 0.61},
        ),
        Pattern(
            "hifigan",
            rf"{_EPOCH_AND_ITER}(?= d loss )",
            Readings(pairs="after"),
            cues=_CUES,
            sample=f"{_TIME}epoch    7 | iter  12/48 | d loss  2.61 | g loss 31.10",
            reads={"epoch": 7, "batch": 12, "batches": 48, "d loss": 2.61, "g loss": 31.1},
            options=_HIFIGAN_OPTIONS,
        ),
        Pattern(
            "fastpitch",
            _EPOCH_AND_ITER,
            Readings(pairs="after"),
            cues=_CUES,
            sample=f"{_TIME}epoch    7 | iter  12/48 | loss  5.21 | mel loss  1.10 |   91000.10 frames/s | "
            "took 1.60 s | lrate 9.49e-04",
            reads={
                "epoch": 7,
                "batch": 12,
                "batches": 48,
                "loss": 5.21,
                "mel loss": 1.1,
                "frames/s": 91000.1,
                "took": 1.6,
                "lrate": 0.000949,
            },
            options=_SPEECH_OPTIONS,
        ),
        Pattern(
            "bert",
            rf"{_CONSOLE}Training Epoch: (?P<epoch>\d+) Training Iteration: (?P<step>\d+)",
            Readings(pairs="after"),
            cues=_CUES,
            sample=f"{_TIME}Training Epoch: 0 Training Iteration: 310  average_loss : 6.41  "
            "step_loss : 6.38  learning_rate : 0.0009 ",
            reads={"epoch": 0, "step": 310, "average_loss": 6.41, "step_loss": 6.38, "learning_rate": 0.0009},
            options=_BERT_OPTIONS,
        ),
        Pattern(
            "resnet_validation",
            rf"{_CONSOLE}Epoch: (?P<epoch>\d+) (?:Iteration: \d+ )?Validation Iteration: \d+",
            Readings(pairs="after", validation=True),
            cues=_CUES,
            sample=f"{_TIME}Epoch: 4 Iteration: 120 Validation Iteration: 3  val.loss : 3.91000 None",
            reads={"epoch": 4, "val.loss": 3.91},
        ),
        Pattern(
            "resnet",
            rf"{_CONSOLE}Epoch: (?P<epoch>\d+) Iteration: (?P<step>\d+)",
            Readings(pairs="after"),
            cues=_CUES,
            sample=f"{_TIME}Epoch: 4 Iteration: 120  train.loss : 3.91000 None train.lr : 0.4  "
            "train.grad_scale : 128.00000 None",
            reads={"epoch": 4, "step": 120, "train.loss": 3.91, "train.lr": 0.4, "train.grad_scale": 128},
            options=_RESNET_OPTIONS,
        ),
        Pattern(
            "finish",
            rf'(?:{_HEAD}(?:\(\)|\[\]){_DATA}(?!"?run_start)|{_CONSOLE}Summary:)(?:(?!DLL).){{0,1000}}',
            Finish(),
            cues=_CUES,
            sample=f"{_TIME}() run_time : 812.4 s",
        ),
        # In mid-run this reports a skipped step, not a setting.
        Pattern(
            "overflow",
            rf'{_PARAMETER}loss_scale"? ?: (?P<scale>{NUMBER})',
            Overflow(),
            cues=_CUES,
            sample=f"{_TIME}PARAMETER loss_scale : 262144.0 ",
            reads={"scale": 262144},
        ),
        Pattern(
            "checkpoint",
            rf'{_PARAMETER}checkpoint_step"? ?: (?P<step>\d+)',
            Checkpoint(),
            cues=_CUES,
            sample=f"{_TIME}PARAMETER checkpoint_step : 200 ",
            reads={"step": 200},
        ),
        Pattern(
            "start",
            rf'{_PARAMETER}(?:output|Config|epochs)"? ?:(?:(?!DLL).){{0,9000}}',
            Start(),
            cues=_CUES,
            sample=f"{_TIME}PARAMETER output : out ",
        ),
        Pattern(
            "parameter",
            rf'{_PARAMETER}(?:(?!DLL).){{0,9000}}|DLLL \{{[^{{}}]{{0,200}}?"METADATA".{{0,600}}',
            Marker(),
            cues=_CUES,
            sample=f"{_TIME}PARAMETER grad_clip_thresh : 1.0 ",
        ),
        Pattern(
            "nvlog",
            r":::NVLOGv[\d.]+ \S+ [\d.]+ \(\S+\) ",
            Readings(pairs="after"),
            cues=(":::nvlog",),
            sample=":::NVLOGv0.2.2 Tacotron2_PyT 1570000000.123456789 (train.py:425) train_iteration_loss: 1.25",
            reads={"train_iteration_loss": 1.25},
        ),
        Pattern(
            "nvlog_batch",
            r"Batch: (?P<batch>\d+)/(?P<batches>\d+) epoch (?P<epoch>\d+)(?=$| :::)",
            Marker(),
            cues=("batch: 0",),
            sample="Batch: 40/200 epoch 12",
            reads={"batch": 40, "batches": 200, "epoch": 12},
            options=_SPEECH_OPTIONS,
        ),
    ),
    interpret=_interpret,
    options={"fp32": "drop --amp"},
)
