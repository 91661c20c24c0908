"""Logs that raise `grad-explosion`, and near misses that do not."""

import numpy as np
import pytest

from rule_cases import (
    NAN,
    assert_fires,
    assert_silent,
    falling,
    run,
)
from support import diagnosis, problems

FIRES = {
    "a norm that stays huge": (run([1.0, 1.1] * 25, [2] * 40 + [9e3] * 10), "failed", {"grad-explosion"}),
    "a norm that is absurd from the start": (run([5, 4, 3], [4e12, 3e11, 8e11]), "failed", {"grad-explosion"}),
}
SILENT = {
    "a lone huge norm": run(falling(50), [2] * 30 + [9e3] + [2] * 19),
    "a norm that wakes up": run(falling(60), list(np.geomspace(1e-4, 3, 60))),
}


@pytest.mark.parametrize("case", FIRES)
def test_fires(case):
    assert_fires(*FIRES[case])


@pytest.mark.parametrize("case", SILENT)
def test_stays_silent(case):
    assert_silent(SILENT[case])


def test_an_explosion_leads_to_the_nan_in_one_chain():
    losses, norms = [*falling(), 9, 80, 900, 2e4, NAN], [1] * 100 + [300, 9e3, 1e6, 1e9, NAN]
    report = diagnosis(run(losses, norms, rates=np.linspace(1e-4, 1e-2, 105)))
    found = problems(report)
    assert report["root_cause"] == "grad-explosion"
    assert found["first-nan"]["caused_by"] in found
    assert "The learning rate was still rising when it began." in found["grad-explosion"]["details"]
    assert "lower-lr" in [step["id"] for step in report["advice"]]
