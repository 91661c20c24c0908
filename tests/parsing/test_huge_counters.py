"""A counter beyond any real run is missing, and costs nothing else."""

import re

import pytest

from logdoctor.parsing.registry import installed_parsers
from support import diagnosis, gist

SAMPLES = {
    parser.name: "\n".join(pattern.sample for pattern in parser.patterns) for parser in installed_parsers().parsers
}


@pytest.mark.parametrize("step", ["1e308", "9" * 400], ids=["exponent", "digits"])
def test_the_nan_is_still_found(step):
    assert gist(diagnosis(f"step 1 | loss 2\nstep 2 | loss 1\nstep {step} | loss nan\n"))[:2] == ("failed", "first-nan")


@pytest.mark.slow
@pytest.mark.parametrize("parser", [name for name, text in SAMPLES.items() if text])
def test_no_parser_or_rule_raises(parser):
    huge = re.sub(r"(?<![\d.])\d+(?![\d.])", "9" * 400, SAMPLES[parser])
    assert diagnosis(f"{SAMPLES[parser]}\n{huge}\n" * 2)["errors"] == []
