"""Logs that raise `slowdown`, and near misses that do not."""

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
