"""WeNet 1 to 3. `Batch 2/400` is batch 400 of epoch 2, not a count out of a total.

2021-11-12 11:25:31,114 DEBUG TRAIN Batch 2/400 loss 61.2 loss_att 51.4 loss_ctc 84.1 lr 0.00001905 rank 0
2021-11-12 11:45:02,310 DEBUG CV Batch 2/100 loss 40.1 loss_att 35.2 loss_ctc 51.5 history loss 42.3 rank 0
"""

from collections.abc import Iterator

from logdoctor.plugin import NUMBER, Parser, Pattern, Readings, Rows, Tables, last_frames

_BATCH = r"(?:\| )?(?:steps/sec [\d.]+ ?\| )?Batch (?P<epoch>\d+)/(?P<batch>\d+)"


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields each validation's last `history loss`, which is the mean of its batches so far."""
    yield last_frames(tables["validation"], "epoch").drop("batch")


PARSER = Parser(
    name="wenet",
    title="WeNet",
    framework="PyTorch",
    shows="the loss and its terms for single batches, the rate, validation",
    hides="the global step; updates that were skipped for a NaN grad norm",
    patterns=(
        Pattern(
            "batch",
            rf"TRAIN {_BATCH}(?= loss .{{1,1000}} rank \d)",
            Readings(pairs="after"),
            cues=("train batch 0", "train | "),
            sample="DEBUG TRAIN Batch 2/400 loss 61.2 loss_ctc 84.1 lr 0.00001905 rank 0",
            reads={"epoch": 2, "batch": 400, "loss": 61.2, "loss_ctc": 84.1, "lr": 1.905e-5, "rank": 0},
        ),
        Pattern(
            "validation",
            rf"CV {_BATCH} loss .{{1,1000}}? history loss (?P<history_loss>{NUMBER}) rank (?P<rank>\d+)",
            Readings(validation=True),
            cues=("history loss",),
            sample="DEBUG CV Batch 2/100 loss 40.1 loss_ctc 51.5 history loss 42.3 rank 0",
            reads={"epoch": 2, "batch": 100, "history_loss": 42.3, "rank": 0},
        ),
    ),
    interpret=_interpret,
    options={
        "fp32": "drop --use_amp",
        "lr": "optim_conf.lr",
        "clip": "grad_clip",
        "warmup": "scheduler_conf.warmup_steps",
        "resume": "--checkpoint",
    },
)
