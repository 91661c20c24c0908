"""NVIDIA/tacotron2 and mellotron (`train.py`). Forks that reword the step line are left to the generic reader.

Train loss 1 22.500000 Grad Norm 9.310000 1.90s/it
Validation loss 1000:  0.310000
"""

import math

from logdoctor.plugin import NUMBER, Parser, Pattern, Readings, Role, Setting, Start

PARSER = Parser(
    name="tacotron2",
    title="Tacotron 2",
    framework="PyTorch",
    shows="loss and pre-clip grad norm at every step, validation, checkpoints",
    hides="the learning rate; under fp16, the steps whose norm was NaN",
    patterns=(
        Pattern(
            "step",
            rf"Train loss (?P<step>\d+) (?P<loss>{NUMBER})\** Grad Norm (?P<grad_norm>{NUMBER})"
            rf"(?: (?P<step_time>{NUMBER})s/it)?",
            cues=("grad norm",),
            sample="Train loss 1 22.500000 Grad Norm nan 1.90s/it",
            reads={"step": 1, "loss": 22.5, "grad_norm": math.nan, "step_time": 1.9},
        ),
        Pattern(
            "validation",
            rf"Validation loss (?P<step>\d+): ?(?P<val_loss>{NUMBER})",
            Readings(pairs="after", validation=True, roles={"Time": Role.OTHER}),
            cues=("validation loss",),
            sample="Epoch: 9 Validation loss 810:  0.310000  Time: 1.2m LR: 0.000300",
            reads={"step": 810, "val_loss": 0.31, "Time so far": 1.2, "LR": 0.0003},
        ),
        Pattern(
            "banner",
            r"Dynamic Loss Scaling: \w+",
            Start(),
            cues=("dynamic loss scaling",),
            sample="Dynamic Loss Scaling: True",
        ),
        # Only this line says whether a scaler is on; "Dynamic Loss Scaling: True" is printed in fp32 too.
        Pattern(
            "precision",
            r"FP\d\d Run: (?P<value>True|False)",
            Setting("precision", {"True": "fp16", "False": "fp32"}.get),
            cues=("fp16 run",),
            sample="FP16 Run: False",
            reads={"value": "False"},
        ),
        Pattern(
            "warm_start",
            r"Warm starting model from checkpoint '(?P<text>[^']{1,500})'",
            Start(resumed=True),
            cues=("warm starting",),
            sample="Warm starting model from checkpoint 'tacotron2_statedict.pt'",
            reads={"text": "tacotron2_statedict.pt"},
        ),
    ),
    options={
        "fp32": "--hparams=fp16_run=False",
        "lr": "--hparams=learning_rate=…",
        "clip": "--hparams=grad_clip_thresh=…",
        "batch": "--hparams=batch_size=…",
        "resume": "--checkpoint_path",
    },
)
