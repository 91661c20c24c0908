"""Logs that raise `slowdown`, and near misses that do not."""

import numpy as np
import pytest

from rule_cases import (
    RULE_LOGS,
    assert_fires,
    assert_silent,
)

FIRES = {
    "a loader that becomes slow": ((RULE_LOGS / "slowdown-data-wait.log").read_bytes(), "degraded", {"slowdown"}),
}
SILENT = {
    "a brief pause": (RULE_LOGS / "slowdown-near-miss.log").read_bytes(),
}


@pytest.mark.parametrize("case", FIRES)
def test_fires(case):
    assert_fires(*FIRES[case])


@pytest.mark.parametrize("case", SILENT)
def test_stays_silent(case):
    assert_silent(SILENT[case])


def test_batches_sorted_by_length_are_no_slowdown():
    seconds = [*np.linspace(10, 6, 60), *np.linspace(19, 9, 140)]
    assert_silent("".join(f"step {i} loss {1 + 9 / (i + 1):.4f} step_time {s:.3f}\n" for i, s in enumerate(seconds)))


def test_uneven_steps_that_were_as_slow_before_are_no_slowdown():
    parts = [0.8, 0.8, 1.1, 0.4, 1.8, 2, 0.4, 0.5, 1.8, 0.6, 1.8, 0.5, 1.8, 3.1, 1.8, 2.7, 1.8, 3.1, 2.1, 0.7]
    seconds = np.repeat(parts, 5)
    assert_silent("".join(f"step {i} loss {1 + 9 / (i + 1):.4f} step_time {s:.3f}\n" for i, s in enumerate(seconds)))
