"""LeRobot 0.1 to 0.7. From 1,000 on, the step is rounded to whole thousands.

INFO 2026-06-12 10:58:46 ot_train.py:357 step:1K smpl:32K ep:101 epch:2.53 loss:1.226 grdn:34.825 lr:1.0e-05
"""

from collections.abc import Iterator

import numpy as np

from logdoctor.plugin import Average, Checkpoint, Finish, Parser, Pattern, Readings, Role, Rows, Start, Tables
from logdoctor_parsers._steps import with_steps_from_epochs

_STEP = r"step:(?:(?P<step>\d+)|(?P<_thousands>\d+)K|(?P<_millions>\d+)M) smpl:\w+ ep:\w+ epch:(?P<epoch>[\d.]+)"


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the lines with their exact steps, which the epoch gives with more digits than the step itself."""
    lines = tables["step"]
    rounded = np.fmax(lines["step"], np.fmax(lines["_thousands"] * 1e3, lines["_millions"] * 1e6))
    epoch = lines["epoch"]
    if lines.has("step").all() or not epoch.any():
        yield lines.assign(step=rounded)
    else:
        yield with_steps_from_epochs(lines, per_epoch=float(rounded @ epoch / (epoch @ epoch)))


PARSER = Parser(
    name="lerobot",
    title="LeRobot",
    framework="PyTorch",
    shows="window means of the loss, the grad norm, the rate and timings; checkpoints",
    hides="the paths of checkpoints",
    patterns=(
        Pattern(
            "step",
            rf"{_STEP}(?= loss:)",
            Readings(pairs="after", average=Average.WINDOW, roles={"updt_s": Role.STEP_TIME}),
            cues=("epch:",),
            sample="step:1K smpl:32K ep:101 epch:2.53 loss:1.226 grdn:34.825 lr:1.0e-05",
            reads={"_thousands": 1, "epoch": 2.53, "loss": 1.226, "grdn": 34.825, "lr": 1e-5},
        ),
        Pattern(
            "checkpoint",
            r"Checkpoint policy after step (?P<step>\d+)",
            Checkpoint(),
            cues=("checkpoint policy",),
            sample="Checkpoint policy after step 5000",
            reads={"step": 5000},
        ),
        Pattern(
            "start",
            r"Start offline training on a fixed dataset",
            Start(),
            cues=("offline training",),
            sample="Start offline training on a fixed dataset",
        ),
        Pattern(
            "finish",
            r"train\.py:\d+ End of training$",
            Finish(),
            cues=("end of training",),
            sample="INFO 2026-06-12 18:27:59 ot_train.py:438 End of training",
        ),
    ),
    interpret=_interpret,
    options={
        "batch": "--batch_size",
        "resume": "--resume=true, with the checkpoint's train_config.json as --config_path",
        "log_more": "--log_freq=1",
    },
)
