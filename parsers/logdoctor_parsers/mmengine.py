"""OpenMMLab: MMEngine 0.10 and mmcv 1.7.

Epoch(train)  [2][ 150/7330]  lr: 2.0000e-02  eta: 5:10:02  time: 0.3120  grad_norm: 3.1200  loss: 0.9120
"""

from collections.abc import Iterator

from logdoctor.plugin import (
    NUMBER,
    Average,
    Checkpoint,
    Finish,
    Overflow,
    Parser,
    Pattern,
    Readings,
    Rows,
    Start,
    Tables,
    merge,
    number_steps,
)
from logdoctor_parsers._context import planned_epochs

_WINDOW = Readings(pairs="after", average=Average.WINDOW)
_EPOCH_AND_BATCH = r"\[ ?(?P<epoch>\d+)\]\[ ?(?P<batch>\d+)/(?P<batches>\d+)\]"
_STEP = r"\[ ?(?P<step>\d+)/(?P<total>\d+)\]"
_MMCV_OPTIONS = {
    "fp32": "remove fp16 from the config",
    "lr": "optimizer.lr",
    "clip": "optimizer_config.grad_clip",
    "warmup": "lr_config.warmup_iters",
    "batch": "data.samples_per_gpu",
    "resume": "--resume-from",
}


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the lines of an epoch-based run with their global step. Saving or validating the last epoch ends it."""
    lines = merge(tables["epoch"], tables["mmcv_epoch"])
    yield number_steps(lines.assign(epochs=planned_epochs(lines, tables)), first_epoch=1)
    saves, validations = tables["checkpoint"], tables["validation"]
    yield saves
    yield validations
    for ends in (saves, validations):
        yield ends.where(ends["epoch"] == planned_epochs(ends, tables)).meaning(Finish())


PARSER = Parser(
    name="mmengine",
    title="MMEngine, mmcv",
    framework="PyTorch",
    shows="window means of each loss term, the rate and timings; the grad norm if clipping is on",
    hides="the scale; single steps",
    patterns=(
        Pattern(
            "epoch",
            rf"Epoch\(train\) {_EPOCH_AND_BATCH}",
            _WINDOW,
            cues=("epoch(train)",),
            sample="mmengine - INFO - Epoch(train)  [2][ 150/7330]  lr: 2.0000e-02  eta: 5:10:02  "
            "grad_norm: 3.12  loss: 0.91",
            reads={"epoch": 2, "batch": 150, "batches": 7330, "lr": 0.02, "grad_norm": 3.12, "loss": 0.91},
        ),
        Pattern(
            "iteration",
            rf"Iter\(train\) {_STEP}",
            _WINDOW,
            cues=("iter(train)",),
            sample="mmengine - INFO - Iter(train) [  150/80000]  lr: 1.0000e-05  eta: 9:01:00  loss: 1.2100",
            reads={"step": 150, "total": 80000, "lr": 1e-5, "loss": 1.21},
        ),
        Pattern(
            "mmcv_epoch",
            rf"Epoch {_EPOCH_AND_BATCH}(?= lr\w*: )",
            _WINDOW,
            cues=("epoch [0",),
            sample="mmdet - INFO - Epoch [1][50/1875]\tlr: 3.333e-03, eta: 18:51:08, loss: 3.0759",
            reads={"epoch": 1, "batch": 50, "batches": 1875, "lr": 0.003333, "loss": 3.0759},
            options=_MMCV_OPTIONS,
        ),
        Pattern(
            "mmcv_iteration",
            rf"(?<=INFO - )Iter {_STEP}",
            _WINDOW,
            cues=("iter [0",),
            sample="mmseg - INFO - Iter [150/80000]\tlr: 1.000e-05, eta: 9:01:00, loss: 1.2100",
            reads={"step": 150, "total": 80000, "lr": 1e-5, "loss": 1.21},
            options=_MMCV_OPTIONS,
        ),
        Pattern(
            "validation",
            r"Epoch\(val\) \[ ?(?P<epoch>\d+)\]\[ ?[\d/]+\]|(?:Epoch|Iter)\((?:val|test)\) (?:\[ ?[\d/]+\]){1,2}",
            Readings(pairs="after", validation=True),
            cues=("(val)", "(test)"),
            sample="mmengine - INFO - Epoch(val) [2][625/625]    coco/bbox_mAP: 0.2510  loss: 0.9",
            reads={"epoch": 2, "coco/bbox_mAP": 0.251, "loss": 0.9},
        ),
        Pattern(
            "checkpoint",
            r"Saving checkpoint at (?:(?P<epoch>\d+) epochs|(?P<step>\d+) iterations)",
            Checkpoint(),
            cues=("checkpoint at 0",),
            sample="Saving checkpoint at 2 epochs",
            reads={"epoch": 2},
        ),
        Pattern(
            "resume",
            r"resumed epoch:? \d+, iter:? (?P<step>\d+)",
            Start(resumed=True),
            cues=("resumed epoch",),
            sample="resumed epoch: 2, iter: 14660",
            reads={"step": 14660},
        ),
        Pattern(
            "start",
            r"Checkpoints will be saved to",
            Start(),
            cues=("will be saved",),
            sample="Checkpoints will be saved to work_dirs/run.",
        ),
        Pattern(
            "mmcv_start",
            r"Start running, host:",
            Start(),
            cues=("start running",),
            sample="Start running, host: user@gpu07, work_dir: work_dirs/run",
            options=_MMCV_OPTIONS,
        ),
        Pattern(
            "overflow",
            rf"Check overflow, downscale loss scale to (?P<scale>{NUMBER})",
            Overflow(),
            cues=("check overflow",),
            sample="Check overflow, downscale loss scale to 256.0",
            reads={"scale": 256},
        ),
    ),
    interpret=_interpret,
    options={
        "fp32": "optim_wrapper.type=OptimWrapper instead of AmpOptimWrapper",
        "lr": "optim_wrapper.optimizer.lr",
        "clip": "optim_wrapper.clip_grad",
        "warmup": "param_scheduler",
        "batch": "train_dataloader.batch_size",
        "resume": "--resume",
    },
)
