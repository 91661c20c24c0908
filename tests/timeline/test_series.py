"""What a series learns besides its values: which zeros stand for NaN, and the user's role for it."""

import pytest

from support import report_of


def as_dicts(losses):
    return "".join(
        f"{{'loss': {loss}, 'learning_rate': 1e-05, 'epoch': 0.{n + 10}}}\n" for n, loss in enumerate(losses)
    )


def as_table(losses):
    return "Step\tTraining Loss\n" + "".join(f"{10 * n + 10}\t{loss:.6f}\n" for n, loss in enumerate(losses))


def as_print_lines(losses):
    return "".join(f"step {n} loss {loss}\n" for n, loss in enumerate(losses))


def has_nan(log):
    return report_of(log).to_dict()["first_nan"] is not None


@pytest.mark.parametrize("printed", [as_dicts, as_table])
@pytest.mark.parametrize(
    ("losses", "is_nan"),
    [
        ([2.1, 1.9, 1.8, 0.0, 0.0], True),
        ([2.1, 1.9, 0.004, 0.0, 0.0], True),
        ([0.0, 0.0, 0.0], True),
        ([2.1, 1.9, 1.8, 0.0], False),
        ([0.1, 0.003, 0.001, 0.0, 0.0], False),
        ([0.1, 0.0, 0.02, 0.0, 0.0], False),
    ],
)
def test_both_outputs_of_a_trainer_that_prints_nan_as_zero_agree(printed, losses, is_nan):
    assert has_nan(printed(losses)) is is_nan


def test_other_programs_zeros_are_zeros():
    assert not has_nan(as_print_lines([2.1, 1.9, 1.8, 0.0, 0.0]))


@pytest.mark.parametrize(("scores", "is_nan"), [(["0.5", "0.6", "nan"], True), (["nan"] * 3, False)])
def test_a_value_that_turns_nan_with_the_zero_confirms_it(scores, is_nan):
    lines = as_dicts([0.7, 0.6, 0.0]).splitlines()
    log = "".join(f"{line[:-1]}, 'rewards/chosen': {score}}}\n" for line, score in zip(lines, scores, strict=True))
    assert has_nan(log) is is_nan


def test_a_users_role_holds_under_a_validation_heading(tmp_path):
    (tmp_path / "my.toml").write_text('[roles]\nbadness = "loss"\n')
    log = "".join(f"step {n} loss {3 - n / 10}\nTest Error:\nbadness: {4.05 - n / 10}\n" for n in range(4))
    frame = report_of(log, config=tmp_path / "my.toml").to_frame()
    assert frame[frame.name == "badness"].role.tolist() == ["val_loss"] * 4


def test_a_users_role_holds_under_a_validation_label(tmp_path):
    (tmp_path / "my.toml").write_text('[roles]\nbadness = "loss"\n')
    log = "".join(f"step {n} Train: badness {3 - n / 10} | Val: badness {4 - n / 10}\n" for n in range(4))
    frame = report_of(log, config=tmp_path / "my.toml").to_frame()
    assert frame.groupby(["name", "role"]).value.max().to_dict() == {("badness", "loss"): 3, ("badness", "val_loss"): 4}
