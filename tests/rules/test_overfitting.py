"""Logs that raise `overfitting`, and near misses that do not."""

import pytest

from rule_cases import (
    assert_fires,
    assert_silent,
    falling,
    with_validation,
)

FIRES = {
    "validation that turns up": (
        with_validation(falling(), [2, 1.5, 1.7, 1.9, 2.2, 2.5, 2.8]),
        "degraded",
        {"overfitting"},
    ),
}
SILENT = {
    "validation on a plateau": with_validation(falling(), [2, 1.5, 1.4, 1.45, 1.42, 1.48, 1.5]),
}


@pytest.mark.parametrize("case", FIRES)
def test_fires(case):
    assert_fires(*FIRES[case])


@pytest.mark.parametrize("case", SILENT)
def test_stays_silent(case):
    assert_silent(SILENT[case])
