"""Simulated runs that learn or fail to: classifiers, reinforcement learning and preference training."""

import numpy as np

from support import step_lines


def classifier_lines(kind, length, interval, rng):
    """Returns the log of a classifier that is `frozen`, falls to `chance`, drops to `zero`, `fits` or `converges`."""
    chance, time = np.log(rng.choice([2, 10, 100, 1000])), np.linspace(0, 1, length)
    white = rng.normal(size=length)
    learning = chance * (0.15 + 0.85 * np.exp(-time * rng.uniform(3, 12))) * (1 + 0.05 * white)
    loss = {
        "frozen": chance * rng.uniform(1, 1.3) * (1 + rng.choice([0, 0.001, 0.02]) * white),
        "chance": chance * (1.001 + rng.uniform(0.1, 5) * np.exp(-time * 80) + 0.002 * white),
        "zero": np.where(time < rng.uniform(0.3, 0.7), learning, 0),
        "fits": chance * np.exp(-time * rng.uniform(12, 30) + 0.3 * white),
        "converges": chance * (rng.uniform(0.05, 0.25) + np.exp(-time * 40)) * (1 + 0.002 * white),
    }[kind]
    return step_lines(np.round(loss, 4), interval=interval)


def trainer_lines(columns):
    """Returns a dict for each reading, as the Hugging Face Trainer prints them."""
    length = len(columns["loss"])
    columns = {**columns, "learning_rate": np.full(length, 1e-6), "epoch": np.arange(1, length + 1) / length}
    return [f"{ {name: float(f'{values[i]:.4g}') for name, values in columns.items()} }\n" for i in range(length)]


def grpo_lines(kind, length, rng):
    """Returns the log of a policy that `learns`, `dips`, is `flat`, is `solved`, `collapses` or is `unrewarded`."""
    time = np.linspace(0, 1, length)
    rising = rng.uniform(0.1, 0.3) + 0.5 * (1 - np.exp(-time * 6))
    success = {
        "learns": rising,
        "dips": np.where(np.abs(time - 0.6) < 0.1, 0.05, rising),
        "flat": np.full(length, rng.uniform(0.05, 0.6)),
        "solved": np.minimum(0.2 + 2 * time, 1),
        "collapses": np.where(time < rng.uniform(0.4, 0.7), rising, rng.choice([0, 0.02])),
        "unrewarded": np.zeros(length),
    }[kind]
    samples = int(rng.choice([64, 256] if kind == "collapses" else [4, 16, 64, 256]))
    reward = rng.binomial(samples, success) / samples
    spread, kl = np.sqrt(reward * (1 - reward)), 0.2 * time * rng.uniform(0.8, 1.2, length)
    penalty = rng.choice([0, 0.04]) * (kind != "unrewarded")
    return trainer_lines(
        {
            "loss": penalty * kl,
            "grad_norm": spread * rng.uniform(1, 2, length) + penalty * kl,
            "completion_length": rng.normal(300, 20, length),
            "reward": reward,
            "reward_std": spread,
            "kl": kl,
        }
    )


def dpo_lines(kind, length, rng):
    """Returns the log of preference training that `learns`, is `slow`, has `easy pairs` or has `identical pairs`."""
    time = np.linspace(0, 1, length)
    reach = {"learns": 2, "slow": 0.02, "easy pairs": 30, "identical pairs": 0}[kind]
    margin = reach * time * (1 + 0.2 * rng.normal(size=length))
    # The chosen answer's reward often rises and then falls in a good run.
    chosen = reach * (time - 2 * time**2)
    return trainer_lines(
        {
            "loss": np.round(np.log1p(np.exp(-margin)), 4),
            "rewards/chosen": chosen,
            "rewards/rejected": chosen - margin,
            "rewards/margins": margin,
        }
    )
