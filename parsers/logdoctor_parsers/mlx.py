"""mlx-lm's LoRA trainer, in its plain lines (to 0.31) and its table (0.32).

Iter 10: Train loss 2.576, Learning Rate 1.000e-05, It/sec 1.426, Tokens/sec 251.622, Trained Tokens 1764
  10    2.576 ▼      251      1.8k
"""

from collections.abc import Iterator

from logdoctor.plugin import NUMBER, Average, Checkpoint, Finish, Parser, Pattern, Readings, Role, Rows, Start, Tables

_WINDOW = Readings(pairs="after", average=Average.WINDOW, roles={"tokens_per_second": Role.THROUGHPUT})


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the steps with the planned number of them."""
    steps, starts = tables["step"], tables["start"]
    yield starts
    yield steps.assign(total=steps.before(starts, "total"))


PARSER = Parser(
    name="mlx",
    title="mlx-lm",
    framework="MLX",
    shows="the mean loss of each window, validation, speed, saved adapters",
    hides="the grad norm",
    patterns=(
        Pattern(
            "step",
            r"Iter (?P<step>\d+):(?= Train loss .{1,80}It/sec )",
            _WINDOW,
            cues=("it/sec",),
            sample="Iter 10: Train loss 2.576, Learning Rate 1.000e-05, It/sec 1.426",
            reads={"step": 10, "Train loss": 2.576, "Learning Rate": 1e-5, "It/sec": 1.426},
        ),
        Pattern(
            "validation",
            rf"Iter (?P<step>\d+): (?P<pairs>Val loss {NUMBER}), Val took [\d.]+s",
            Readings(validation=True),
            cues=("val took",),
            sample="Iter 1: Val loss 3.485, Val took 2.509s",
            reads={"step": 1, "Val loss": 3.485},
        ),
        Pattern(
            "row",
            rf"^(?P<step>\d+) (?P<train_loss>{NUMBER}) [▼▲] (?P<tokens_per_second>\d[\d,]*) [\d.]+k$",
            _WINDOW,
            cues=(" ▼ 0", " ▲ 0"),
            sample="    10    2.576 ▼    1,251      1.8k",
            reads={"step": 10, "train_loss": 2.576, "tokens_per_second": 1251},
        ),
        Pattern(
            "validation_row",
            r"^(?P<step>\d+) val (?P<val_loss>\d+\.\d{3}|nan|inf) \d+\.\d\ds$",
            Readings(validation=True),
            cues=("0 val ",),
            sample="   200    val 1.541    2.51s",
            reads={"step": 200, "val_loss": 1.541},
        ),
        # Of the two files that it names, the first is overwritten by each save.
        Pattern(
            "saved",
            r"Iter (?P<step>\d+): Saved adapter weights to (?:\S+ and )?(?P<path>\S+)\.$"
            r"|^save (?P<path>(?P<step>\d+)_adapters\.safetensors)$",
            Checkpoint(complete=True),
            cues=("saved adapter", "_adapters."),
            sample="Iter 100: Saved adapter weights to a/adapters.safetensors and a/0000100_adapters.safetensors.",
            reads={"step": 100, "path": "a/0000100_adapters.safetensors"},
        ),
        Pattern(
            "start",
            r"Starting training\.\.\., iters: (?P<total>\d+)",
            Start(),
            cues=("..., iters",),
            sample="Starting training..., iters: 1000",
            reads={"total": 1000},
        ),
        Pattern(
            "finish",
            r"Saved final (?:adapter )?weights to \S+\.(?:safetensors|npz)\.$",
            Finish(),
            cues=("saved final",),
            sample="Saved final weights to a/adapters.safetensors.",
        ),
    ),
    interpret=_interpret,
    options={
        "lr": "--learning-rate",
        "batch": "--batch-size; also --max-seq-length, --num-layers and --grad-checkpoint",
        "resume": "--resume-adapter-file",
        "log_more": "--steps-per-report 1",
    },
)
