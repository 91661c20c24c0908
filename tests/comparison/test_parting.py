"""Curves part where a lasting gap opens, and two seeds of one run never do."""

import numpy as np
import pytest

from logdoctor.comparison.parting import find_parting
from simulation import KINDS, healthy_loss


class Seed:
    """Draws the noise from its own seed, and gives every run the same rate of descent."""

    def __init__(self, seed):
        self._rng = np.random.default_rng(seed)
        self.normal, self.exponential = self._rng.normal, self._rng.exponential

    def uniform(self, low, high, size=None):
        return self._rng.uniform(low, high, size) if size else (low + high) / 2


@pytest.mark.parametrize("length", [20, 60, 300, pytest.param(3000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("kind", KINDS)
def test_two_seeds_of_one_run_do_not_part(kind, length):
    pairs = ([healthy_loss(kind, length, Seed(2 * seed + side)) for side in (0, 1)] for seed in range(40))
    assert [seed for seed, pair in enumerate(pairs) if find_parting(*pair)] == []


@pytest.mark.parametrize("onset", [300, 1500, 2880])
@pytest.mark.parametrize("kind", ["smooth", "noisy", "negative", "plateau"])
def test_a_lasting_gap_is_dated(kind, onset):
    good, bad = (healthy_loss(kind, 3000, Seed(seed)) for seed in (0, 1))
    bad[onset:] += np.abs(bad[onset:])
    parting = find_parting(good, bad)
    assert parting.is_higher
    assert abs(parting.start - onset) <= 15


def test_a_spike_is_no_parting_but_a_long_detour_is():
    good, bad = (healthy_loss("smooth", 200, Seed(seed)) for seed in (0, 1))
    bad[50:53] *= 10
    assert find_parting(good, bad) is None
    bad[50:120] *= 2
    assert find_parting(good, bad) == (50, True, True)
