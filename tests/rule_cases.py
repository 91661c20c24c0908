"""Builds the logs for the tests of the rules, and checks what they raise."""

import math

import numpy as np

from support import ROOT, diagnosis, overflow, problems, step_lines

NAN = math.nan
RULE_LOGS = ROOT / "tests" / "data" / "rules"
CRASH_IN_APEX = (
    'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n'
    '  File "/lib/site-packages/apex/amp/scaler.py", line 117, in unscale\nZeroDivisionError: float division by zero\n'
)


def falling(length=100):
    return list((1 + 2 * np.exp(-np.arange(length) / 15)) * (1 + 0.01 * np.sin(np.arange(length) * 7)))


def run(losses, norms=None, banner="", **options):
    return banner + "".join(step_lines(losses, norms, **options))


def halving(start, stop):
    return "".join(overflow(2.0**power) for power in range(start, stop - 1, -1))


def with_validation(losses, validation):
    lines = step_lines(losses)
    for index, value in reversed(list(enumerate(validation))):
        lines.insert(10 * index + 10, f"step {10 * index + 9} | val_loss {value}\n")
    return "".join(lines)


def rising_rate(losses, ending):
    return run(losses, rates=np.linspace(1e-4, 1, len(losses))) + ending


def assert_fires(text, verdict, rules):
    report = diagnosis(text)
    assert (report["verdict"], set(problems(report))) == (verdict, rules)
    assert all(finding["evidence"] and finding["advice"] for finding in problems(report).values())


def assert_silent(text):
    report = diagnosis(text)
    assert (report["verdict"], problems(report)) == ("healthy", {})
