"""Each way in which free text names a value, and each kind of number that is none."""

import pytest

from logdoctor.model.names import MetricName
from logdoctor.parsing.pairs import read_pairs
from logdoctor.parsing.rows import Annotation, Aspect


def rows_in(line):
    return [{name: line[a:b] for name, (a, b) in row.numbers.items()} for row in read_pairs(line, 0, len(line))]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("Epoch 3 [150/938] loss: 0.41", {"epoch": "3", "batch": "150", "batches": "938", "loss": "0.41"}),
        ("[2, 150] loss: 0.4", {"epoch": "2", "batch": "150", "loss": "0.4"}),
        ("loss 0.4 150/938", {"step": "150", "total": "938", "loss": "0.4"}),
        ("after 40 steps, loss is 0.4", {"step": "40", "loss": "0.4"}),
        ("loss at step 10: 0.4", {"step": "10", "loss": "0.4"}),
        ("loss for this epoch: 0.4", {"loss for this epoch": "0.4"}),
        ("Train loss 120 0.4", {"step": "120", "Train loss": "0.4"}),
        ("step: 1.2e+03 loss=nan", {"step": "1.2e+03", "loss": "nan"}),
        ("iter 7 global_step 1,007 loss 0.4", {"step": "1,007", "batch": "7", "loss": "0.4"}),
        ("[640/60000 (1%)] Loss: 0.4", {"Loss": "0.4"}),
        ("loss: 0.41 (0.52)", {"loss": "0.41", Annotation("loss", Aspect.MEAN): "0.52"}),
        ("loss train: 0.4, val: 0.5", {"loss train": "0.4", "val loss": "0.5"}),
        ("train/val loss: 0.4/0.5", {"train loss": "0.4", "val loss": "0.5"}),
        ("Train: loss 0.4 | Val: loss 0.5", {"loss": "0.4", MetricName("loss", validation=True): "0.5"}),
        ("tensor(0.4, grad_fn=<NllLossBackward0>)", {"loss": "0.4"}),
        ("time 41ms, 1.9 s/it", {"time (ms)": "41", "s/it": "1.9"}),
        ("2024-03-12 10:11:12,345 train.py:88 loss 0.4", {"loss": "0.4"}),
        ("tensor(0.4, grad_fn=<AddBackward0>)", {}),
        ("loss = 0.5 * mse", {}),
        ("loss has risen 3 times", {}),
        ("why does my loss stay at 0.69", {}),
    ],
)
def test_one_row(line, expected):
    assert rows_in(line) == [expected]


def test_a_repeated_name_starts_a_row():
    assert rows_in("step 1 loss 0.5 step 2 loss 0.4") == [{"step": "1", "loss": "0.5"}, {"step": "2", "loss": "0.4"}]
