"""Which way each metric should go, and which losses need not fall."""

import pytest

from logdoctor.config import Config
from logdoctor.pipeline import open_run
from logdoctor.plugin import goal_of
from support import report_of


@pytest.mark.parametrize(
    ("goal", "names"),
    [
        ("max", "acc valAcc Acc@1 top5 mAP50-95 mIoU f1 rougeL BLEU eval/reward ep_rew_mean episodic_return 准确率"),
        ("min", "wer top1_err val_ppl RMSE fid"),
        (None, "loss dice_loss best_acc reward_std rewards/rejected grad_acc_steps top_k lr tokens accumulation"),
    ],
)
def test_a_name_says_which_way_is_better(goal, names):
    assert {name: goal_of(name) for name in names.split()} == dict.fromkeys(names.split(), goal)


def test_the_frame_gives_goals_and_marks_a_masked_nan():
    log = "".join(
        f"{{'loss': {loss}, 'grad_norm': {norm}, 'learning_rate': 1e-05, 'accuracy': 0.5, 'epoch': 0.{n + 1}}}\n"
        for n, (loss, norm) in enumerate([(2.1, 1.5), (0.0, "nan")])
    )
    frame = report_of(log).to_frame()
    goals = {"loss": "min", "grad_norm": None, "learning_rate": None, "accuracy": "max"}
    assert dict(zip(frame.name, frame.goal, strict=True)) == goals
    assert frame[frame.stands_for_nan][["line", "name", "value"]].to_numpy().tolist() == [[2, "loss", 0]]


@pytest.mark.parametrize(
    "kinds",
    [
        {"loss": "ordinary", "q_loss": "ordinary", "loss_3d": "ordinary", "g_loss": "ordinary"},
        {"loss_G": "adversarial", "loss_D": "adversarial", "loss_mel": "ordinary", "loss": "adversarial"},
        {"loss": "ordinary", "adv_loss": "adversarial"},
        {"policy_loss": "policy", "q_loss": "value", "value_loss": "value"},
        {"loss": "policy", "reward": "ordinary"},
        {"loss": "ordinary", "rewards/chosen": "ordinary"},
    ],
)
def test_a_loss_is_of_a_gan_or_a_policy_only_among_its_like(kinds, tmp_path):
    path = tmp_path / "train.log"
    path.write_text("".join(f"step {n} {' '.join(f'{name}=0.{n}1' for name in kinds)}\n" for n in range(9, 0, -1)))
    with open_run([str(path)], Config()) as analysis:
        assert {series.name: series.loss_kind for series in analysis.timeline.attempts[0].series} == kinds
