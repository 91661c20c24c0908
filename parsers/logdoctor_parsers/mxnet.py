"""MXNet 1's `Module.fit` and `Speedometer`. Epochs count from 0.

Epoch[3] Batch [20]	Speed: 142.33 samples/sec	accuracy=0.562500
Epoch[3] Validation-accuracy=0.710788
"""

from collections.abc import Iterator

from logdoctor.plugin import Average, Finish, Marker, Parser, Pattern, Readings, Rows, Tables
from logdoctor_parsers._context import planned_epochs

_EPOCH = r"Epoch\[(?P<epoch>\d+)\] "


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the end of the last epoch as the end of training."""
    ends = tables["epoch_end"]
    yield ends.where(ends["epoch"] + 1 == planned_epochs(ends, tables)).meaning(Finish())


PARSER = Parser(
    name="mxnet",
    title="MXNet",
    framework="MXNet",
    shows="speed, and the metrics that the script chose, often only accuracy",
    hides="the global step, the grad norm; the loss unless it is a metric",
    patterns=(
        Pattern(
            "batch",
            rf"{_EPOCH}Batch \[(?:\d+-)?(?P<batch>\d+)\](?= Speed: \S+ samples/sec)",
            Readings(pairs="after", average=Average.WINDOW),
            cues=("] batch [",),
            sample="Epoch[3] Batch [0-20]\tSpeed: 142.33 samples/sec\taccuracy=0.562500",
            reads={"epoch": 3, "batch": 20, "samples/sec": 142.33, "accuracy": 0.5625},
        ),
        Pattern(
            "means",
            rf"{_EPOCH}Train-(?P<pairs>[\w-]{{1,60}}=\S+)$",
            Readings(summary=True),
            cues=("] train-",),
            sample="Epoch[3] Train-accuracy=0.671875",
            reads={"epoch": 3, "accuracy": 0.671875},
        ),
        Pattern(
            "validation",
            rf"{_EPOCH}(?P<pairs>Validation-[\w-]{{1,60}}=\S+)$",
            Readings(validation=True),
            cues=("] validation-",),
            sample="Epoch[3] Validation-accuracy=0.710788",
            reads={"epoch": 3, "Validation-accuracy": 0.710788},
        ),
        Pattern(
            "epoch_end",
            rf"{_EPOCH}Time cost=[\d.]+",
            Marker(),
            cues=("time cost=",),
            sample="Epoch[3] Time cost=140.990",
            reads={"epoch": 3},
        ),
    ),
    interpret=_interpret,
    options={"lr": "the optimizer's learning_rate", "clip": "the optimizer's clip_gradient"},
)
