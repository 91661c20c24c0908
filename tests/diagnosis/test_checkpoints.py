"""Which checkpoint is named as the last good one. Interrupted saves are among the logs in data/endings."""

import pytest

import logdoctor

CRASH = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    main()\nKeyError: 7\n'


def steps(first, last, loss=None):
    return "".join(f"step {step} loss {loss or round(0.3 + 9 / (step + 9), 4)}\n" for step in range(first, last + 1))


def saving(name):
    return f"Saving checkpoint to ckpt/{name}.pt\n"


UP_TO_40 = steps(1, 20) + saving("step_20") + steps(21, 40) + saving("step_40")
CASES = {
    "healthy": (UP_TO_40 + steps(41, 60), None),
    "saved after the NaN": (UP_TO_40 + steps(41, 44) + steps(45, 60, "nan") + saving("step_60"), "step_40"),
    "a restart changes nothing": (
        UP_TO_40 + steps(41, 44) + steps(45, 50, "nan") + steps(21, 60) + saving("step_60") + steps(61, 70),
        "step_40",
    ),
    "killed with no step after the announcement": (UP_TO_40 + "Killed\n", "step_20"),
    "every rank announced the save that was cut": (UP_TO_40 + saving("step_40") + "Killed\n", "step_20"),
    "killed one step later": (UP_TO_40 + steps(41, 41) + "Killed\n", "step_40"),
    "saved on the way out": (UP_TO_40 + steps(41, 45) + "^C\n" + saving("step_45"), "step_45"),
    "overwritten after the NaN": (
        steps(1, 20)
        + saving("best")
        + steps(21, 30)
        + saving("last")
        + steps(31, 32)
        + steps(33, 40, "nan")
        + saving("last"),
        "best",
    ),
    "the one it resumed from": ("Resuming from ckpt/step_40.pt\n" + steps(41, 50) + CRASH, "step_40"),
    "a new run inherits nothing": (UP_TO_40 + steps(41, 60) + "Starting training\n" + steps(1, 10) + CRASH, None),
}


@pytest.mark.parametrize("case", CASES)
def test_last_good_checkpoint(tmp_path, case):
    text, name = CASES[case]
    (tmp_path / "train.log").write_text(text)
    saved = logdoctor.diagnose(tmp_path / "train.log").to_dict()["last_good_checkpoint"]
    assert (saved and saved["path"]) == (name and f"ckpt/{name}.pt")
