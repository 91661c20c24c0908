"""DeepSpeed 0.3 to 0.19, with and without ZeRO.

[deepspeed] OVERFLOW! Rank 0 Skipping step. Attempted loss scale: 65536, reducing to 32768
[Rank 0] step=200, skipped=7, lr=[1.9e-05, 1.9e-05], mom=[(0.9, 0.999), (0.9, 0.999)]
"""

from collections.abc import Iterator

import numpy as np

from logdoctor.plugin import (
    NUMBER,
    Cause,
    Checkpoint,
    Finish,
    Marker,
    NonFinite,
    Overflow,
    Parser,
    Pattern,
    Readings,
    Role,
    Rows,
    Start,
    Stop,
    Tables,
)


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the steps and the overflows. One overflow can show in three ways, and only the most exact is kept."""
    steps, overflows, reductions = tables["step"], tables["overflow"], tables["reducing"]
    yield steps
    if len(overflows):
        yield overflows
    elif len(reductions):
        yield reductions
    elif len(steps) > 1:
        yield _wholly_skipped_windows(steps)


def _wholly_skipped_windows(steps: Rows) -> Rows:
    """Returns, as overflows, the lines at which `skipped` has grown by as much as `step`."""
    count = np.diff(steps["skipped"], prepend=np.nan)
    all_skipped = (count > 0) & (count == np.diff(steps["step"], prepend=np.nan))
    return steps.assign(count=count).where(all_skipped).meaning(Overflow())


PARSER = Parser(
    name="deepspeed",
    title="DeepSpeed",
    framework="PyTorch",
    shows="overflows and skipped steps, at log level INFO only",
    hides="the loss, unless the host trainer prints it; a NaN norm shows as 1.414",
    patterns=(
        Pattern(
            "overflow",
            r"(?:OVERFLOW! Rank \d+|deepspeed\] OVERFLOW!|scale overflow!|Overflow detected\.) Skipping step\. "
            rf"Attempted [^:]{{4,16}}: (?P<old_scale>{NUMBER})"
            rf"(?:, reducing to (?P<scale>{NUMBER})|, but hysteresis is \d+\. Reducing hysteresis to \d+)?",
            Overflow(),
            cues=("skipping step",),
            sample="[deepspeed] OVERFLOW! Rank 0 Skipping step. Attempted loss scale: 65536, reducing to 32768",
            reads={"old_scale": 65536, "scale": 32768},
        ),
        Pattern(
            "unscaled_overflow",
            r"OVERFLOW! Rank \d+ Skipping step\.$",
            NonFinite(role=Role.GRAD_NORM, skipped=True),
            cues=("skipping step",),
            sample="[deepspeed] OVERFLOW! Rank 0 Skipping step.",
        ),
        Pattern(
            "reducing",
            rf"Reducing dynamic loss scale from (?P<old_scale>{NUMBER}) to (?P<scale>{NUMBER})$",
            Overflow(),
            cues=("reducing dynamic",),
            sample="Reducing dynamic loss scale from 65536.0 to 32768.0",
            reads={"old_scale": 65536, "scale": 32768},
        ),
        # A static scale cannot fall, so all that this tells is that the gradients were not finite.
        Pattern(
            "static",
            r"Using static loss scale of: \d+",
            NonFinite(role=Role.GRAD_NORM, skipped=True),
            cues=("static loss",),
            sample="Using static loss scale of: 128",
        ),
        Pattern(
            "increasing",
            rf"Increasing dynamic loss scale from {NUMBER} to (?P<loss_scale>{NUMBER})$",
            cues=("increasing dynamic",),
            sample="Increasing dynamic loss scale from 32768.0 to 65536.0",
            reads={"loss_scale": 65536},
        ),
        Pattern(
            "step",
            rf"step=(?P<step>\d+), skipped=(?P<skipped>\d+), lr=\[(?P<lr>{NUMBER})",
            Readings(progress="done", counts_skips=True),
            cues=("skipped=",),
            sample="[Rank 0] step=200, skipped=7, lr=[1.9e-05, 1.9e-05], mom=[(0.9, 0.999), (0.9, 0.999)]",
            reads={"step": 200, "skipped": 7, "lr": 1.9e-5, "rank": 0},
        ),
        Pattern(
            "timer",
            rf"epoch=\d+/micro_step=\d+/global_step=(?P<step>\d+), RunningAvgSamplesPerSec={NUMBER}, "
            rf"CurrSamplesPerSec=(?P<CurrSamplesPerSec>{NUMBER})",
            Readings(roles={"CurrSamplesPerSec": Role.THROUGHPUT}),
            cues=("micro_step",),
            sample="epoch=0/micro_step=800/global_step=200, RunningAvgSamplesPerSec=41.2, CurrSamplesPerSec=40.8",
            reads={"step": 200, "CurrSamplesPerSec": 40.8},
        ),
        Pattern(
            "noise",
            r"\[config\.py:\d+:print\w*\].{0,9000}|(?:No )?Grad overflow (?:on|for) .{0,30}",
            Marker(),
            cues=("config.py", "grad overflow"),
            sample="[INFO] [config.py:1003:print]   loss_scale ................... 0",
        ),
        Pattern(
            "checkpoint",
            r"Saving model checkpoint: (?P<path>\S*global_step(?P<step>\d+))\S*",
            Checkpoint(),
            cues=("global_step",),
            sample="[Rank 0] Saving model checkpoint: out/global_step200/mp_rank_00_model_states.pt",
            reads={"path": "out/global_step200", "step": 200, "rank": 0},
        ),
        Pattern(
            "start", r"WORLD INFO DICT", Start(), cues=("world info",), sample="WORLD INFO DICT: {'localhost': [0]}"
        ),
        Pattern(
            "minimum_scale",
            r"Current loss scale already at minimum",
            Stop(Cause.SCALE_FLOOR, "DeepSpeed gave up: the gradients overflowed even at the lowest loss scale"),
            cues=("already at minimum",),
            sample="Current loss scale already at minimum - cannot decrease scale anymore. Exiting run.",
        ),
        Pattern(
            "exit",
            r"exits with return code = (?P<code>-?\d+)",
            Stop(Cause.WRAPPER),
            cues=("return code",),
            sample="['python', '-u', 'train.py'] exits with return code = 1",
            reads={"code": 1},
        ),
        Pattern(
            "success",
            r"Process \d+ exits successfully",
            Finish(),
            cues=("exits successfully",),
            sample="Process 4242 exits successfully.",
        ),
    ),
    interpret=_interpret,
    options={
        "fp32": '"fp16": {"enabled": false} in the DeepSpeed config',
        "bf16": '"bf16": {"enabled": true} instead of "fp16" in the DeepSpeed config',
        "clip": '"gradient_clipping" in the DeepSpeed config',
        "batch": '"train_micro_batch_size_per_gpu"',
    },
)
