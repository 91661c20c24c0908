"""Healthy runs raise nothing, and a planted fault is found at its step, at any interval and magnitude."""

import os

import numpy as np
import pytest

from simulation import KINDS, gan_lines, healthy_loss, healthy_norms, restarted, with_routine_overflows
from support import diagnosis, overflow, problems, step_lines

pytestmark = pytest.mark.slow

SEEDS = range(int(os.environ.get("LOGDOCTOR_SEEDS", "8")))
STEADY_KINDS = ("smooth", "noisy", "negative", "crosses zero", "plateau")


def draw(seed, kind, lengths=(12, 40, 150, 600, 2500)):
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    length, interval = int(rng.choice(lengths)), int(rng.choice([1, 10, 25, 500]))
    loss = healthy_loss(kind, length, rng) * (1 if kind == "memorised" else 10 ** rng.uniform(-4, 5))
    return rng, loss, healthy_norms(length, rng), interval


def assert_silent(lines):
    report = diagnosis("".join(lines))
    assert [finding["summary"] for finding in problems(report).values()] == []
    assert report["verdict"] == "healthy"


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_healthy_run_raises_nothing(seed, kind):
    rng, loss, norms, interval = draw(seed, kind)
    lines = step_lines(loss, norms, interval)
    assert_silent(lines)
    assert_silent(with_routine_overflows(lines, rng))
    assert_silent(restarted(loss, norms, interval))
    start = int(rng.integers(len(lines) - 5))
    assert_silent(lines[start : start + int(rng.integers(3, 30))])


@pytest.mark.parametrize("seed", SEEDS)
def test_a_wandering_gan_raises_nothing(seed):
    rng = np.random.default_rng(seed)
    assert_silent(gan_lines(int(rng.choice([30, 300, 3000])), rng, interval=50))


def planted(seed, kind):
    rng, loss, norms, interval = draw(seed, kind, lengths=(80, 400, 2500))
    at = int(len(loss) * rng.uniform(0.5, 0.85))
    return loss, norms, interval, at, max(np.abs(loss[at - 10 : at]).max(), np.ptp(loss) / 10)


@pytest.mark.parametrize("kind", STEADY_KINDS)
@pytest.mark.parametrize("seed", SEEDS)
class TestAPlantedFault:
    def test_nan(self, seed, kind):
        loss, norms, interval, at, _ = planted(seed, kind)
        loss[at:] = norms[at:] = np.nan
        report = diagnosis("".join(step_lines(loss, norms, interval)))
        assert (report["verdict"], report["first_nan"]["step"]) == ("failed", at * interval)
        assert report["first_nan"]["earliest_step"] == (at - 1) * interval + 1

    def test_divergence(self, seed, kind):
        loss, norms, interval, at, size = planted(seed, kind)
        loss[at:] += 12 * size
        report = diagnosis("".join(step_lines(loss, norms, interval)))
        assert (report["verdict"], list(problems(report))) == ("failed", ["loss-divergence"])
        assert abs(problems(report)["loss-divergence"]["onset_step"] - at * interval) <= 2 * interval

    def test_spike(self, seed, kind):
        loss, norms, interval, at, size = planted(seed, kind)
        loss[at] += 200 * size
        report = diagnosis("".join(step_lines(loss, norms, interval)))
        assert (report["verdict"], list(problems(report))) == ("degraded", ["loss-spike"])
        assert problems(report)["loss-spike"]["onset_step"] == at * interval

    def test_explosion(self, seed, kind):
        loss, norms, interval, at, _ = planted(seed, kind)
        norms[at - 1] = np.median(norms)
        norms[at:] *= 1e4
        report = diagnosis("".join(step_lines(loss, norms, interval)))
        assert list(problems(report)) == ["grad-explosion"]
        assert problems(report)["grad-explosion"]["onset_step"] == at * interval

    def test_collapse(self, seed, kind):
        loss, _, interval, at, _ = planted(seed, kind)
        lines = step_lines(loss[:at], interval=interval)
        began = (at - 1) * interval + 1
        for step in range(began, began + max(60, 2 * interval)):
            lines.append(overflow(2.0 ** (15 - step + began)))
            lines += step_lines([loss[at]], first=step) * (step % interval == 0)
        report = diagnosis("".join(lines))
        assert (report["verdict"], report["root_cause"]) == ("failed", "loss-scale-collapse")
        assert began <= problems(report)["loss-scale-collapse"]["onset_step"] < began + interval
