"""Logs that raise `not-learning`, and near misses that do not."""

import math

import pytest

from rule_cases import (
    assert_fires,
    assert_silent,
    falling,
    run,
    with_validation,
)
from support import diagnosis, problems

FIRES = {
    "the same validation loss every time": (
        with_validation([2.3 + 0.4 * math.sin(7 * i) for i in range(40)], [2.302585] * 4),
        "degraded",
        {"not-learning"},
    ),
    "the same loss for ever": (run([7.6246] * 6, interval=100, first=900), "degraded", {"not-learning"}),
    "a loss that drops to 0": (run(falling(30) + [0] * 20, [1] * 30 + [0] * 20), "degraded", {"not-learning"}),
    "no gradient at all": (run([2.3, 2.31] * 20, [0] * 40), "degraded", {"not-learning"}),
    "flat from the start": (run([2.302, 2.304, 2.303] * 20, interval=50), "degraded", {"not-learning"}),
}
SILENT = {
    "a converged plateau": run(falling(30) + [1.0, 1.001] * 300, interval=50),
    "a flat loss after a resume": run([2.302, 2.304, 2.303] * 20, interval=50, first=90_000),
    "a loss that rounds to 0": run([round(0.5**i, 4) for i in range(40)]),
}


@pytest.mark.parametrize("case", FIRES)
def test_fires(case):
    assert_fires(*FIRES[case])


@pytest.mark.parametrize("case", SILENT)
def test_stays_silent(case):
    assert_silent(SILENT[case])


@pytest.mark.parametrize(("total", "found"), [(60_000, set()), (1000, {"not-learning"})])
def test_a_flat_start_may_be_warm_up_in_a_long_run(total, found):
    log = "".join(f"step {step}/{total} loss {6.9 + 0.002 * math.sin(step):.4f}\n" for step in range(0, 400, 10))
    assert set(problems(diagnosis(log))) == found
