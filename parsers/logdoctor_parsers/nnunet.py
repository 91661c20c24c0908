"""nnU-Net 2. It prints one block for each epoch, and its loss falls towards -1.

2024-07-02 09:11:20.068175: Epoch 3
2024-07-02 09:15:41.318640: train_loss -0.4121
2024-07-02 09:15:41.336118: Pseudo dice [np.float32(0.7512), np.float32(nan)]
"""

import re
from collections.abc import Iterator

import numpy as np

from logdoctor.plugin import NUMBER, Marker, Parser, Pattern, Readings, Rows, Tables, merge
from logdoctor_parsers._context import HOME_MADE, without_counters
from logdoctor_parsers._homemade import any_of

_BLOCK = ("Current learning rate", "train_loss", "val_loss", "Epoch time")
_MEAN_DICE = "mean Pseudo dice"
_SCORE = re.compile(rf"(?<![\w.]){NUMBER}")


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the lines of each block with its epoch, and the Dice as the mean of the classes that occurred."""
    dice = tables["dice"]
    if not len(dice):
        return
    lines = tables[HOME_MADE]
    is_in_block = any_of(lines, _BLOCK)
    headings = lines.where(lines.has("epoch") & ~is_in_block)
    means = dice.assign(**{_MEAN_DICE: np.array([_mean_of_finite(text) for text in dice.text("text")])})
    block = without_counters(tables.take(HOME_MADE, is_in_block))
    rows = merge(block, means.as_validation(_MEAN_DICE)).meaning(Readings())
    yield rows.assign(epoch=rows.before(headings, "epoch"))


def _mean_of_finite(scores: str) -> float:
    """Returns the mean of a printed list. A class that no validation case has is NaN in it."""
    values = np.array(_SCORE.findall(scores), float)
    finite = values[np.isfinite(values)]
    return float(finite.mean()) if len(finite) else np.nan


PARSER = Parser(
    name="nnunet",
    title="nnU-Net",
    framework="PyTorch",
    shows="each epoch's training and validation loss, mean Dice, rate and time",
    hides="single steps, the grad norm and the scale",
    patterns=(
        Pattern(
            "dice",
            r"Pseudo dice \[(?P<text>[^\]]{1,6000})\]",
            Marker(),
            cues=("pseudo dice",),
            sample="2024-07-02 09:15:41.336118: Pseudo dice [nan, 0.7512]",
            reads={"text": "nan, 0.7512"},
        ),
        Pattern(
            "best",
            rf"Yayy! New best EMA pseudo Dice: {NUMBER}",
            Marker(),
            cues=("yayy",),
            sample="Yayy! New best EMA pseudo Dice: 0.7012",
        ),
    ),
    interpret=_interpret,
    options={
        "lr": "initial_lr in a subclass of nnUNetTrainer",
        "batch": "batch_size in nnUNetPlans.json",
        "resume": "--c",
    },
)
