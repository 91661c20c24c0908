"""Runs that learn raise nothing, whatever their loss does, and runs that do not are found."""

import os

import numpy as np
import pytest

from simulated_learning import classifier_lines, dpo_lines, grpo_lines
from support import diagnosis, problems

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("seed", range(int(os.environ.get("LOGDOCTOR_SEEDS", "8"))))]


def draw(seed, kind):
    rng = np.random.default_rng([seed, *kind.encode()])
    return rng, int(rng.choice([40, 150, 600]))


def assert_raises(lines, rule):
    report = diagnosis("".join(lines))
    assert (report["verdict"], list(problems(report))) == (("degraded", [rule]) if rule else ("healthy", []))


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        ("frozen", "not-learning"),
        ("chance", "not-learning"),
        ("zero", "not-learning"),
        ("fits", None),
        ("converges", None),
    ],
)
def test_a_classifier(seed, kind, rule):
    rng, length = draw(seed, kind)
    assert_raises(classifier_lines(kind, length, int(rng.choice([10, 25, 500])), rng), rule)


@pytest.mark.parametrize(
    ("kind", "rule"),
    [
        ("learns", None),
        ("dips", None),
        ("flat", None),
        ("solved", None),
        ("collapses", "score-collapse"),
        ("unrewarded", "not-learning"),
    ],
)
def test_a_policy(seed, kind, rule):
    rng, length = draw(seed, kind)
    assert_raises(grpo_lines(kind, length, rng), rule)


@pytest.mark.parametrize("kind", ["learns", "flat"])
def test_an_excerpt_of_a_good_policy(seed, kind):
    rng, length = draw(seed, kind)
    start = int(rng.integers(length - 5))
    assert_raises(grpo_lines(kind, length, rng)[start : start + int(rng.integers(3, 20))], None)


@pytest.mark.parametrize(
    ("kind", "rule"), [("learns", None), ("slow", None), ("easy pairs", None), ("identical pairs", "not-learning")]
)
def test_preference_training(seed, kind, rule):
    rng, length = draw(seed, kind)
    assert_raises(dpo_lines(kind, length, rng), rule)
