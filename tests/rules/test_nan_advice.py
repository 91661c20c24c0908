"""What is advised for a NaN when the log does not show how it came."""

from support import diagnosis


def tips(log):
    return {tip["id"]: tip["text"] for tip in diagnosis(log)["advice"]}


def test_commonest_causes_come_before_the_tracer_and_nothing_is_resumed():
    assert list(tips("Epoch: 31 loss: nan\n")) == ["inspect-data", "check-precision", "lower-lr", "find-operation"]


def test_only_a_detector_is_told_to_check_its_boxes():
    assert "boxes" in tips("Epoch: 31 loss: nan loss_bbox: nan\n")["inspect-data"]
    assert "boxes" not in tips("Epoch: 31 loss: nan loss_mel: nan\n")["inspect-data"]


def test_stated_precision_rules_fp16_out():
    advice = tips(" | > Mixed precision: False\nEpoch: 31 loss: nan\n")
    assert list(advice) == ["inspect-data", "lower-lr", "find-operation"]
