"""What a report makes of the tracer's line. tests/run has the tracer itself."""

import numpy as np
import pytest

from support import diagnosis, step_lines

FINITE = "".join(step_lines(np.linspace(3, 1, 33), first=1))
NAN = "".join(step_lines([np.nan] * 5, first=34))


def traced(fields, after=NAN):
    return diagnosis(f"{FINITE}[logdoctor] trace found: {fields}\n{after}")


def test_the_origin_is_in_the_json_the_headline_and_the_advice():
    report = traced(
        'rank=1 step=34 phase=forward operation=log module=frontend file="my code/train.py" line=19 dtype=float32 '
        "value=-inf inputs=0..2.4 reached=loss"
    )
    assert report["first_nan"]["origin"] == {
        "step": 34,
        "phase": "forward",
        "operation": "log",
        "module": "frontend",
        "file": "my code/train.py",
        "line": 19,
        "rank": 1,
        "dtype": "float32",
        "inputs": ["0..2.4"],
    }
    assert report["headline"] == (
        "In the forward pass, log of 0 gave -inf at step 34 on rank 1, in frontend at my code/train.py, line 19."
    )
    assert report["findings"][0]["advice"][0]["text"].startswith(
        "At my code/train.py, line 19, keep the input away from 0"
    )
    assert report["not_in_log"] == []


@pytest.mark.parametrize(
    ("fields", "says", "advice"),
    [
        ("phase=input value=nan reached=loss", "An input already held NaN", "inspect-data"),
        ("phase=backward operation=sqrt value=nan reached=gradients", "The gradient of sqrt", "guard-operation"),
        ("phase=optimizer tensor=fc.bias value=inf reached=weights", "The optimizer's update", "guard-operation"),
        ("phase=forward operation=mm dtype=float16 value=inf reached=scaler", "In the forward pass, mm", "leave-fp16"),
    ],
)
def test_each_phase_is_a_failure_even_with_no_printed_nan(fields, says, advice):
    report = traced(f"step=34 {fields}", after="")
    assert (report["verdict"], report["first_nan"]["step"], report["findings"][0]["advice"][0]["id"]) == (
        "failed",
        34,
        advice,
    )
    assert report["headline"].startswith(says)


def test_an_untraced_nan_is_offered_the_tracer_from_just_before_its_onset():
    report = diagnosis(FINITE + NAN)
    assert report["first_nan"]["origin"] is None
    assert any("logdoctor run --trace-nan --trace-from 24 --" in tip["text"] for tip in report["advice"])
