"""The diffusers example scripts and kohya's sd-scripts (2026). The bar counts steps.

Steps:  12%|█▏        | 120/1000 [02:01<14:50,  1.01s/it, lr=0.0001, step_loss=0.0412]
steps:  12%|█▏        | 120/1000 [02:01<14:50,  1.01s/it, avr_loss=0.112]
"""

from collections.abc import Iterator

from logdoctor.plugin import Average, Checkpoint, Finish, NonFinite, Parser, Pattern, Readings, Role, Rows, Tables
from logdoctor_parsers.tqdm import BAR, TRAINER_BAR, bar_readings

_STEPS = r"(?<![\w ] )(?<!\w)[Ss]teps: "
_OPTIONS = {
    "fp32": "--mixed_precision=no",
    "bf16": "--mixed_precision=bf16; for SDXL also an fp16-safe VAE",
    "lr": "--learning_rate",
    "clip": "--max_grad_norm",
    "warmup": "--lr_warmup_steps",
    "batch": "--train_batch_size",
    "resume": "--resume_from_checkpoint",
}
_KOHYA_OPTIONS = _OPTIONS | {
    "bf16": "--mixed_precision=bf16; for SDXL also --no_half_vae",
    "resume": "--resume with a saved state, or --network_weights with a saved LoRA",
}


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the bar's readings with its count as the step. A full bar ends training."""
    for name in ("bar", "kohya_bar"):
        frames = bar_readings(tables[name]).rename({"batch": "step", "batches": "total"})
        yield frames
        yield frames.where(frames["step"] == frames["total"]).meaning(Finish())


PARSER = Parser(
    name="diffusers",
    title="diffusers, kohya",
    framework="PyTorch",
    shows="one noisy loss (kohya: a moving mean, NaN for ever after one NaN), checkpoints",
    hides="the grad norm and the scale",
    patterns=(
        Pattern(
            "kohya_bar",
            rf"{_STEPS}(?=[^\]]{{0,3000}}avr_loss=){BAR}",
            Readings(average=Average.RUNNING),
            cues=("avr_loss",),
            sample="steps:  12%|█▏        | 120/1000 [02:01<14:50,  1.01s/it, avr_loss=0.112]",
            reads={"batch": 120, "batches": 1000, "avr_loss": 0.112},
            priority=TRAINER_BAR,
            options=_KOHYA_OPTIONS,
        ),
        Pattern(
            "bar",
            _STEPS + BAR,
            cues=("steps: 0",),
            sample="Steps:  12%|█▏        | 120/1000 [02:01<14:50,  1.01s/it, lr=0.0001, step_loss=0.0412]",
            reads={"batch": 120, "batches": 1000, "lr": 0.0001, "step_loss": 0.0412},
            priority=TRAINER_BAR,
        ),
        Pattern(
            "saved",
            r"Saved state to (?P<path>\S*?(?:-(?P<step>\d+))?)(?=$| )",
            Checkpoint(complete=True),
            cues=("saved state",),
            sample="Saved state to out/checkpoint-500",
            reads={"path": "out/checkpoint-500", "step": 500},
        ),
        Pattern(
            "latents",
            r"NaN found in (?P<metric>latents)",
            NonFinite(role=Role.OTHER, skipped=True),
            cues=("in latents",),
            sample="NaN found in latents, replacing with zeros",
            reads={"metric": "latents"},
            options=_KOHYA_OPTIONS,
        ),
    ),
    interpret=_interpret,
    options=_OPTIONS,
)
