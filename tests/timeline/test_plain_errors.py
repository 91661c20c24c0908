"""Plain Python errors: which family each belongs to, and what is advised when it belongs to none."""

import pytest

from support import diagnosis, step_lines

HEADER = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n    main()\n'
TRAINING = "".join(step_lines([3.0, 2.9, 2.8, 2.7]))


@pytest.mark.parametrize(
    ("error", "entry"),
    [
        ("TypeError: Adam.__init__() got an unexpected keyword argument 'fused'", "unexpected-argument"),
        ("TypeError: step() takes from 1 to 2 positional arguments but 3 were given", "unexpected-argument"),
        ("TypeError: unsupported operand type(s) for +: 'int' and 'str'", None),
        ("AttributeError: type object 'Trainer' has no attribute 'add_argparse_args'", "missing-attribute"),
        ("AttributeError: 'NoneType' object has no attribute 'group'", None),
        ("AttributeError: 'list' object has no attribute 'keys'", None),
        ("ImportError: cannot import name 'a' from partially initialized module 'b'", "missing-package"),
        ("ValueError: too many values to unpack (expected 2)", "wrong-number-of-values"),
        ("AssertionError: ", "bare-assertion"),
        ("AssertionError: the folder is empty", None),
        ("RuntimeError: Loss.cu:9: Assertion input_val >= zero && input_val <= one failed.", "nan-in-bce"),
    ],
)
def test_family_of_an_error(error, entry):
    assert diagnosis(f"{TRAINING}{HEADER}{error}\n")["ending"]["cause"] == entry


def test_bare_assertion_after_a_nan_is_its_consequence():
    log = "".join(step_lines([3.0, 2.9, 2.8, *[float("nan")] * 5])) + HEADER + "AssertionError\n"
    assert [finding["rule"] for finding in diagnosis(log)["findings"]] == ["first-nan"]


@pytest.mark.parametrize(
    ("traceback", "words"),
    [
        (HEADER, "Start at train.py, line 9"),
        (HEADER.replace("train.py", "/env/site-packages/tool/cli.py"), "only library code"),
        ("", "Search the code"),
    ],
)
def test_unknown_error_gets_a_place_to_start(traceback, words):
    assert words in diagnosis(f"{TRAINING}{traceback}RuntimeError: the pump is dry\n")["advice"][0]["text"]
