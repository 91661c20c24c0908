"""Simulated runs: healthy ones of many kinds, into which a test can plant a fault."""

import numpy as np

from support import overflow, step_lines

KINDS = (
    "smooth",
    "noisy",
    "small batches",
    "negative",
    "crosses zero",
    "plateau",
    "rate restarts",
    "epoch steps",
    "diffusion",
    "memorised",
)


def healthy_loss(kind, length, rng):
    time = np.linspace(0, 1, length)
    decay = np.exp(-time * rng.uniform(3, 12))
    white = rng.normal(size=length)
    return {
        "smooth": (1 + 4 * decay) * (1 + 0.01 * white),
        "noisy": (0.3 + 3 * decay) * np.exp(0.35 * white),
        "small batches": (0.01 + decay) * rng.exponential(size=length) ** 2,
        "negative": -5 + 2 * decay + 0.2 * white,
        "crosses zero": -3 + 9 * decay + 0.25 * white,
        "plateau": (2 + 8 * np.exp(-time * 60)) * (1 + 0.01 * white),
        "rate restarts": (0.3 + 3 * decay) * (1 + 0.4 * (1 - time * 4 % 1)) * (1 + 0.03 * white),
        "epoch steps": 0.5 ** np.floor(time * 5) * (1 + 0.1 * white),
        "diffusion": 0.3 * rng.uniform(0.02, 1, length) ** 2,
        "memorised": np.round((0.0003 + 3 * np.exp(-time * 25)) * np.exp(0.9 * white), 4),
    }[kind]


def healthy_norms(length, rng):
    norms = np.exp(rng.normal(scale=0.4, size=length)) * 10 ** rng.uniform(-1, 2)
    # Lone norms reach thousands of times the level in good runs.
    lone = rng.choice(length // 4 - 1, size=length // 100, replace=False) * 4 + 2
    norms[lone] *= 10 ** rng.uniform(1, 3.7, len(lone))
    return norms


def with_routine_overflows(lines, rng):
    start = [overflow(2.0**power) for power in range(15, int(rng.integers(7, 14)), -1)]
    lines = [*start, *lines]
    for index in range(len(lines) - int(rng.integers(1, 30)), 40, -int(rng.integers(25, 200))):
        lines.insert(index, overflow(2.0 ** int(rng.integers(8, 16))))
    return lines


def restarted(loss, norms, interval):
    stop, saved = len(loss) * 2 // 3, len(loss) // 2
    again = step_lines(loss[saved:], norms[saved:], interval, first=saved * interval)
    return [*step_lines(loss[:stop], norms[:stop], interval), "Resuming from checkpoint last.pt\n", *again]


def gan_lines(length, rng, interval):
    drift = np.cumsum(rng.normal(scale=1.2 / length**0.5, size=length))
    critic = np.exp(-drift + rng.normal(scale=0.6, size=length))
    generator = np.exp(drift / 2 + np.linspace(0, 1.5, length) + rng.normal(scale=0.4, size=length))
    return [
        f"iter {i * interval} Loss_D: {d:.4f} Loss_G: {g:.4f}\n"
        for i, (d, g) in enumerate(zip(critic, generator, strict=True))
    ]
