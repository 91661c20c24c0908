"""OpenMMLab: MMEngine 0.10 and mmcv 1.7.

Epoch(train)  [2][ 150/7330]  lr: 2.0000e-02  eta: 5:10:02  time: 0.3120  grad_norm: 3.1200  loss: 0.9120
"""

from collections.abc import Iterator

from logdoctor.plugin import (
    NUMBER,
    Average,
    Checkpoint,
    Overflow,
    Parser,
    Pattern,
    Readings,
    Rows,
    Start,
    Tables,
    number_steps,
)

_WINDOW = Readings(pairs="after", average=Average.WINDOW)


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the lines of an epoch-based run with their global step."""
    yield number_steps(tables["epoch"], first_epoch=1)


PARSER = Parser(
    name="mmengine",
    title="MMEngine, mmcv",
    framework="PyTorch",
    shows="window means of each loss term, the rate and timings; the grad norm if clipping is on",
    hides="the scale; single steps",
    patterns=(
        Pattern(
            "epoch",
            r"Epoch(?:\(train\))? \[ ?(?P<epoch>\d+)\]\[ ?(?P<batch>\d+)/(?P<batches>\d+)\]",
            _WINDOW,
            cues=("epoch(train)", "epoch [0"),
            sample="mmengine - INFO - Epoch(train)  [2][ 150/7330]  lr: 2.0000e-02  eta: 5:10:02  "
            "grad_norm: 3.12  loss: 0.91",
            reads={"epoch": 2, "batch": 150, "batches": 7330, "lr": 0.02, "grad_norm": 3.12, "loss": 0.91},
        ),
        Pattern(
            "iteration",
            r"(?:Iter\(train\)|(?<=INFO - )Iter) \[ ?(?P<step>\d+)/(?P<total>\d+)\]",
            _WINDOW,
            cues=("iter(train)", "iter [0"),
            sample="mmengine - INFO - Iter(train) [  150/80000]  lr: 1.0000e-05  eta: 9:01:00  loss: 1.2100",
            reads={"step": 150, "total": 80000, "lr": 1e-5, "loss": 1.21},
        ),
        Pattern(
            "validation",
            r"(?:Epoch|Iter)\((?:val|test)\) (?:\[ ?[\d/]+\]){1,2}",
            Readings(pairs="after", validation=True),
            cues=("(val)", "(test)"),
            sample="mmengine - INFO - Epoch(val) [2][625/625]    coco/bbox_mAP: 0.2510  loss: 0.9",
            reads={"coco/bbox_mAP": 0.251, "loss": 0.9},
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
            r"Start running, host:|Checkpoints will be saved to",
            Start(),
            cues=("start running", "will be saved"),
            sample="Checkpoints will be saved to work_dirs/run.",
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
        "resume": "--resume",
    },
)
