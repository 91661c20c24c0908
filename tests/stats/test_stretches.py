"""Stretches of True, unbroken or nearly so."""

import numpy as np
import pytest

from logdoctor.stats.stretches import mostly_true, runs, tail_start


def mask(picture):
    return np.array([char == "#" for char in picture], bool)


def test_runs_and_the_last_of_them():
    assert runs(mask("##..#.###")) == [(0, 2), (4, 5), (6, 9)]
    assert [tail_start(mask(picture)) for picture in ("#..##", "##.", "###", "")] == [3, 3, 0, 0]


@pytest.mark.parametrize(
    ("picture", "stretches"),
    [
        ("....", []),
        (".#.#.#.", [(1, 2), (3, 4), (5, 6)]),
        ("..###.###..####", [(2, 15)]),
        ("#.######...#", [(0, 1), (2, 8), (11, 12)]),
    ],
)
def test_a_gap_is_bridged_only_if_both_sides_outweigh_it(picture, stretches):
    assert list(zip(*mostly_true(mask(picture)), strict=True)) == stretches
