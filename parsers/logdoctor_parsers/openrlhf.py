"""OpenRLHF 0.5 to 0.11. PPO prints a dict for each batch of rollouts; SFT, DPO and the reward model have only a bar.

✨ Global step 12: {'policy_loss': -0.012, 'actor_lr': 5e-07, 'kl': 0.002, 'reward': 0.41, 'response_length': 312.5}
Train step of epoch 0:  12%|█▏        | 120/1000 [02:01<14:50,  1.01s/it, loss=0.66, acc=0.62, chosen_reward=0.1]
"""

from collections.abc import Iterator

from logdoctor.plugin import Parser, Pattern, PolicyMetric, Readings, Rows, Tables, last_frames, number_steps
from logdoctor_parsers.tqdm import BAR, TRAINER_BAR, bar_readings

_DICT = r"\{(?P<pairs>'[^{}]{0,6000})\}?"


def _interpret(tables: Tables) -> Iterator[Rows]:
    """Yields the readings with their steps. PPO's inner bars count only where the dicts, their means, are missing."""
    steps, updates = tables["step"], last_frames(tables["update_bar"], "batch")
    yield steps if len(steps) else updates.where(updates["batch"] == updates["batches"]).drop("batch", "batches")
    yield number_steps(bar_readings(tables["bar"]), first_epoch=0)
    yield last_frames(tables["evaluation_bar"], "step").drop("batch", "batches")


PARSER = Parser(
    name="openrlhf",
    title="OpenRLHF",
    framework="PyTorch",
    shows="reward, KL, response length and losses of each PPO step; loss, accuracy and rewards of DPO; evaluation",
    hides="the optimizer's step in SFT and DPO, whose bar counts micro-batches",
    patterns=(
        Pattern(
            "step",
            rf"Global step (?P<step>\d+): (?=[^}}]{{0,6000}}'(?:actor_lr|response_length)'){_DICT}",
            cues=("global step 0",),
            sample="✨ Global step 12: {'policy_loss': -0.012, 'actor_lr': 5e-07, 'reward': 0.41}",
            reads={"step": 12, "policy_loss": -0.012, "actor_lr": 5e-7, "reward": 0.41},
        ),
        Pattern(
            "evaluation",
            rf"(?:global_step (?P<step>\d+), eval_metrics|Eval at step (?P<step>\d+)): (?=\{{'eval_){_DICT}",
            Readings(validation=True),
            cues=("eval_metrics", "eval at step"),
            sample="✨ Evaluation completed in 0:01:10, global_step 20, eval_metrics: {'eval_math_pass1': 0.31}",
            reads={"step": 20, "eval_math_pass1": 0.31},
            priority=TRAINER_BAR,
        ),
        Pattern(
            "update_bar",
            rf"Train epoch \[\d+/\d+\]: (?=[^\]]{{0,3000}}(?:act|critic)_lr=){BAR}",
            cues=("train epoch [",),
            sample="Train epoch [1/1]: 100%|██████████| 8/8 [00:21<00:00,  2.71s/it, act_loss=-0.012, act_lr=5e-7]",
            reads={"batch": 8, "batches": 8, "act_loss": -0.012, "act_lr": 5e-7},
            priority=TRAINER_BAR,
        ),
        Pattern(
            "bar",
            rf"Train step of epoch (?P<epoch>\d+): {BAR}",
            cues=("step of epoch",),
            sample="Train step of epoch 0:  12%|█▏        | 120/1000 [02:01<14:50,  1.01s/it, loss=0.66, acc=0.62]",
            reads={"epoch": 0, "batch": 120, "batches": 1000, "loss": 0.66, "acc": 0.62},
            priority=TRAINER_BAR,
        ),
        Pattern(
            "evaluation_bar",
            rf"Eval stage of (?:global_step|steps) (?P<step>\d+): {BAR}",
            Readings(validation=True),
            cues=("eval stage of",),
            sample="Eval stage of global_step 50: 100%|██████████| 40/40 [00:04<00:00,  9.80it/s, eval_loss=0.61]",
            reads={"step": 50, "batch": 40, "batches": 40, "eval_loss": 0.61},
            priority=TRAINER_BAR,
        ),
    ),
    interpret=_interpret,
    policy_metrics={
        PolicyMetric.REWARD: "reward",
        PolicyMetric.REWARD_SPREAD: "group_reward_std",
        PolicyMetric.KL: "kl",
        PolicyMetric.COMPLETION_LENGTH: "response_length",
    },
)
