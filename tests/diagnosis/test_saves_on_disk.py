"""Checkpoints that the log does not name, and ones that it shows deleted."""

import numpy as np
import pytest
from safetensors.numpy import save_file

import logdoctor
from support import diagnosis, step_lines

GOOD = step_lines(np.linspace(3, 1, 12), interval=10, first=10)
NAN_FROM_130 = "".join(GOOD + step_lines([np.nan] * 8, interval=10, first=130))


def last_good(folder, log, names):
    (folder / "train.log").write_text(log)
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        save_file({"weight": np.ones(2)}, folder / name)
    saved = logdoctor.diagnose(folder).to_dict()["last_good_checkpoint"]
    return saved and saved["path"].removeprefix(f"{folder}/")


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ([f"out/checkpoint-{step}/model.safetensors" for step in (50, 100, 150, 200)], "out/checkpoint-100"),
        (["step125.safetensors", "step200.safetensors"], None),
        ([f"model_{epoch}.safetensors" for epoch in (1, 2, 3)], None),
        (["a/step100.safetensors", "b/step110.safetensors"], None),
    ],
    ids=["by-step", "maybe-spoilt", "epochs-are-no-steps", "two-runs"],
)
def test_a_save_in_the_folder_is_matched_by_its_name(tmp_path, names, expected):
    assert last_good(tmp_path, NAN_FROM_130, names) == expected


def test_the_save_of_the_step_at_which_it_was_killed_may_be_cut_short(tmp_path):
    names = ["step60.safetensors", "step120.safetensors"]
    assert last_good(tmp_path, "".join(GOOD) + "Killed\n", names) == "step60.safetensors"


def test_a_deleted_checkpoint_is_never_named():
    saved = "".join(GOOD[:10]) + "Saving model checkpoint to out/checkpoint-100\n"
    log = saved + NAN_FROM_130.removeprefix("".join(GOOD[:10]))
    kept = diagnosis(log)
    assert kept["last_good_checkpoint"]["path"] == "out/checkpoint-100"
    assert any("`logdoctor checkpoints out`" in text for text in kept["not_in_log"])
    report = diagnosis(log + "Deleting older checkpoint [out/checkpoint-100] due to args.save_total_limit\n")
    assert report["last_good_checkpoint"] is None
    assert "The last good checkpoint, out/checkpoint-100, was deleted later." in report["findings"][0]["details"]
