"""karpathy/nanoGPT (2025) and modded-nanogpt.

iter 120: loss 3.4120, time 412.55ms, mfu 31.20%
step 250: train loss 3.1021, val loss 3.2210
"""

from logdoctor.plugin import Parser, Pattern, Readings, Role, Start

PARSER = Parser(
    name="nanogpt",
    title="nanoGPT, modded-nanogpt",
    shows="the last micro-batch's loss, evaluations",
    hides="grad norm and scale; one checkpoint file is overwritten",
    patterns=(
        Pattern(
            "iteration",
            r"(?<![\w ] )iter (?P<step>\d+): (?=loss [^,]{1,30}, time )|(?<=\d )iter (?P<step>\d+): (?=loss )",
            Readings(pairs="after"),
            cues=("0: loss",),
            sample="iter 120: loss 3.4120, time 412.55ms, mfu 31.20%",
            reads={"step": 120, "loss": 3.412, "time (ms)": 412.55, "mfu": 31.2},
        ),
        Pattern(
            "evaluation",
            r"step (?P<step>\d+): (?=train loss [^,]{1,30}, val loss )",
            Readings(pairs="after", summary=True),
            cues=("0: train loss",),
            sample="step 250: train loss 3.1021, val loss 3.2210",
            reads={"step": 250, "train loss": 3.1021, "val loss": 3.221},
        ),
        Pattern(
            "modded_step",
            r"step:(?P<step>\d+)/(?P<total>\d+) (?=(?:\w+_loss:\S+ )?train_time:)",
            Readings(pairs="after", progress="done", roles={"step_avg (ms)": Role.OTHER}),
            cues=("train_time:",),
            sample="step:125/1390 val_loss:4.3812 train_time:15210ms step_avg:121.68ms",
            reads={"step": 125, "total": 1390, "val_loss": 4.3812, "train_time (ms)": 15210, "step_avg (ms)": 121.68},
        ),
        Pattern(
            "start",
            r"tokens per iteration will be",
            Start(),
            cues=("tokens per iteration",),
            sample="tokens per iteration will be: 491,520",
        ),
    ),
    options={
        "fp32": "--dtype=float32",
        "bf16": "--dtype=bfloat16",
        "lr": "--learning_rate",
        "clip": "--grad_clip",
        "warmup": "--warmup_iters",
        "batch": "--batch_size",
        "resume": "--init_from=resume",
        "log_more": "--log_interval=1",
    },
)
