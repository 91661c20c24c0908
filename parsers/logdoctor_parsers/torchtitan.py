"""pytorch/torchtitan 0.1 to 0.4.

step: 120  loss:  6.41234  grad_norm:  1.2041  memory: 41.20GiB(52.08%)  tps: 6,120  tflops: 354.40  mfu: 35.83%
"""

from collections.abc import Iterator

from logdoctor.plugin import NonFinite, Parser, Pattern, Readings, Rows, Start, Tables


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the steps, with a loss of -1 as a placeholder: only the last pipeline stage has a loss."""
    steps = tables["step"]
    yield steps.placeholders("loss", steps["loss"] == -1)


PARSER = Parser(
    name="torchtitan",
    title="torchtitan",
    framework="PyTorch",
    shows="loss, grad norm and speed",
    hides="the learning rate, and checkpoint paths",
    patterns=(
        Pattern(
            "validation",
            r"validate step: (?P<step>\d+)(?= loss:)",
            Readings(pairs="after", validation=True),
            cues=("validate step",),
            sample="validate step: 120  loss:  6.5012  memory: 41.20GiB(52.08%)  tps: 18,400",
            reads={"step": 120, "loss": 6.5012, "memory": 41.2, "tps": 18400},
        ),
        Pattern(
            "step",
            r"step: (?P<step>\d+)(?= loss: .{1,60}memory: [\d.]+GiB)",
            Readings(pairs="after"),
            cues=("0gib",),
            sample="step: 120  loss:  6.41234  grad_norm:  1.2041  memory: 41.20GiB(52.08%)  tps: 6,120",
            reads={"step": 120, "loss": 6.41234, "grad_norm": 1.2041, "memory": 41.2, "tps": 6120},
        ),
        Pattern(
            "start",
            r"Training starts at step \d+",
            Start(),
            cues=("training starts",),
            sample="Training starts at step 501",
        ),
        Pattern(
            "guard",
            r"Loss or gradient norm is not finite",
            NonFinite(stops=True),
            cues=("not finite",),
            sample="Loss or gradient norm is not finite. Stopping before the update.",
        ),
    ),
    interpret=_interpret,
    options={
        "fp32": "training.mixed_precision_param=float32",
        # Their paths in the config differ from version to version.
        "lr": "the optimizer's lr",
        "clip": "max_norm",
        "warmup": "the scheduler's warmup_steps",
        "resume": "--resume-step; before version 0.4, --checkpoint.load_step",
    },
)
