"""Looking for a pattern's words first loses no match."""

import re

import pytest

from logdoctor.parsing.regexes import find_all


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (r"colou?r", "color"),
        (r"first one|b", "b"),
        (r"(?:a (very|most) long word)?x", "x"),
        (r"(?i)out of memory", "OUT OF MEMORY"),
        (r"(?x) a long  word", "alongword"),
        (r"\x41bc\bd?", "Abc"),
        (r"[]|(abcdef]z", "az"),
        (r"abcd{0,2}e*", "abc"),
        (r"\(long text|\)", ")"),
        (r"(?<!not here )ok", "ok"),
        (r"long text|", ""),
    ],
)
def test_a_match_is_found(source, text):
    assert [(start, end) for start, end, _ in find_all(source, text, None)] == [re.search(source, text).span()]
