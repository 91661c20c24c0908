"""fairseq 0.6 to 0.12, in the simple and JSON log formats.

INFO | train_inner | epoch 002:    150 / 1100 loss=7.412, num_updates=1246, lr=0.000155, gnorm=1.482, loss_scale=16
NOTE: gradient overflow detected, ignoring gradient, setting loss scale to: 8.0
"""

from collections.abc import Iterator

from logdoctor.plugin import (
    NUMBER,
    Average,
    Cause,
    Checkpoint,
    Finish,
    KnownError,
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

# Between the logger's name and a line of the JSON log format.
_JSON = r"(?:\]\[INFO\] -| \|) (?=\{)"


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the readings, with a scale of 0 as a placeholder: some versions round it to a whole number."""
    for rows in (tables["inner"], tables["epoch"]):
        for name in ("loss_scale", "train_loss_scale"):
            rows = rows.placeholders(name, rows[name] == 0)
        yield rows


PARSER = Parser(
    name="fairseq",
    title="fairseq",
    framework="PyTorch",
    shows="window loss and grad norm, the scale, every overflow, validation, checkpoints",
    hides="overflowed batches are left out, so the loss stays finite to the end",
    patterns=(
        Pattern(
            "inner",
            rf"epoch (?P<epoch>\d+): (?P<batch>\d+) / (?P<batches>\d+) (?=loss=)|train_inner{_JSON}",
            Readings(pairs="after", average=Average.WINDOW),
            cues=("num_updates", "train_inner"),
            sample="INFO | train_inner | epoch 002:    150 / 1100 loss=7.412, num_updates=1246, "
            "gnorm=1.482, loss_scale=16",
            reads={
                "epoch": 2,
                "batch": 150,
                "batches": 1100,
                "step": 1246,
                "loss": 7.412,
                "gnorm": 1.482,
                "loss_scale": 16,
            },
        ),
        Pattern(
            "validation",
            rf"epoch (?P<epoch>\d+) \| valid on '[^']{{1,60}}' subset \||(?<=[\[ ])valid{_JSON}",
            Readings(pairs="after", validation=True),
            cues=("valid on", '"valid_'),
            sample="INFO | valid | epoch 002 | valid on 'valid' subset | loss 6.902 | num_updates 2196 | "
            "best_loss 6.902",
            reads={"epoch": 2, "step": 2196, "loss": 6.902, "best_loss": 6.902},
        ),
        Pattern(
            "epoch",
            rf"\| epoch (?P<epoch>\d{{3,}}) \| (?=loss )|(?<=[\[ ])train{_JSON}",
            Readings(pairs="after", summary=True, average=Average.WINDOW),
            cues=("num_updates", '"train_loss'),
            sample="INFO | train | epoch 002 | loss 7.118 | num_updates 2196 | lr 0.000274 | gnorm 1.391 "
            "| loss_scale 16",
            reads={"epoch": 2, "step": 2196, "loss": 7.118, "lr": 0.000274, "gnorm": 1.391, "loss_scale": 16},
        ),
        Pattern(
            "overflow",
            rf"overflow detected, (?:ignoring gradient, )?setting (?:loss )?scale to(?::| to) (?P<scale>{NUMBER})",
            Overflow(),
            cues=("overflow detected",),
            sample="NOTE: gradient overflow detected, ignoring gradient, setting loss scale to: 8.0",
            reads={"scale": 8},
        ),
        Pattern(
            "saved",
            r"[Ss]aved checkpoint (?P<path>\S+) \(epoch (?P<epoch>\d+) @ (?P<step>\d+) updates",
            Checkpoint(complete=True),
            cues=("updates",),
            sample="Saved checkpoint ck/checkpoint2.pt (epoch 2 @ 2196 updates, score 6.902)",
            reads={"path": "ck/checkpoint2.pt", "epoch": 2, "step": 2196},
        ),
        Pattern(
            "saving",
            r"fairseq\.\w+(?:\]\[INFO\] -| \|) (?:Finished s|S|Preparing to s)av\w+ checkpoint .{0,600}",
            Marker(),
            cues=("fairseq.",),
            sample="INFO | fairseq.trainer | Saving checkpoint to /ck/checkpoint2.pt",
        ),
        Pattern(
            "loaded",
            r"[Ll]oaded checkpoint (?P<path>\S+) \(epoch \d+ @ (?P<step>\d+) updates",
            Start(resumed=True),
            cues=("updates",),
            sample="Loaded checkpoint ck/checkpoint_last.pt (epoch 3 @ 2196 updates)",
            reads={"path": "ck/checkpoint_last.pt", "step": 2196},
        ),
        Pattern(
            "start",
            r"training on \d+ (?:GPUs|devices)",
            Start(),
            cues=("training on",),
            sample="training on 8 devices (GPUs/TPUs)",
        ),
        Pattern(
            "finish",
            r"done training in [\d.]+ seconds",
            Finish(),
            cues=("done training",),
            sample="done training in 5120.4 seconds",
        ),
        Pattern(
            "detector",
            r"(?:NaN|Inf) detected in (?P<metric>output of \S{1,200}), shape.{0,300}",
            NonFinite(role=Role.OTHER),
            cues=("detected in output",),
            sample="NaN detected in output of encoder.layers.3.fc2, shape: torch.Size([41, 96, 512]), "
            "forward input max: 8",
            reads={"metric": "output of encoder.layers.3.fc2"},
        ),
        Pattern(
            "skipped_batch",
            r"(?P<message>ran out of memory, skipping batch|attempting to recover from OOM)",
            Stop(Cause.GPU_MEMORY),
            cues=("out of memory", "from oom"),
            sample="| WARNING: ran out of memory, skipping batch",
            reads={"message": "ran out of memory, skipping batch"},
        ),
    ),
    errors=(
        KnownError(
            r"Minimum loss scale reached",
            Stop(Cause.SCALE_FLOOR, "fairseq gave up: the gradients overflowed even at the lowest loss scale"),
            sample="FloatingPointError: Minimum loss scale reached (0.0001). Your loss is probably exploding.",
        ),
    ),
    interpret=_interpret,
    options={
        "fp32": "drop --fp16",
        "bf16": "--bf16 instead of --fp16",
        "lr": "--lr",
        "clip": "--clip-norm, which is off by default",
        "warmup": "--warmup-updates",
        "batch": "--max-tokens, with a higher --update-freq",
        "resume": "--restore-file",
        "log_more": "--log-interval 1",
    },
)
