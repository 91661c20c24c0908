"""What holds for every built-in parser: its samples match, it keeps off the others' lines, and its time is linear."""

import pkgutil
import time
import tomllib
from functools import cache

import pytest
import regex

import logdoctor_parsers
from logdoctor.parsing.pairs import read_pairs
from logdoctor.parsing.recognise import Recogniser
from logdoctor.parsing.regexes import find_all, search
from logdoctor.parsing.registry import installed_parsers
from logdoctor.parsing.scanner import Scanner
from logdoctor.plugin import Setting
from support import ROOT

MODULES = [module.name for module in pkgutil.iter_modules(logdoctor_parsers.__path__) if module.name[0] != "_"]
PARSERS = [parser for parser in installed_parsers().parsers if parser.name in MODULES]
PATTERNS = {f"{parser.name}.{pattern.name}": pattern for parser in PARSERS for pattern in parser.patterns}
ERRORS = {f"{parser.name}-{index}": error for parser in PARSERS for index, error in enumerate(parser.errors)}

# The other parsers' patterns that also read a sample, from the part of it that its own pattern leaves.
OVERLAPS = {}


@cache
def recogniser():
    return Recogniser(PARSERS, trusted=MODULES)


def matched(text, plain=False):
    scanner = Scanner(recogniser(), plain=plain)
    scanner.feed(text.encode())
    scanner.finish()
    return {key: len(rows) for key, rows in scanner.tables().items() if len(rows)}


def test_every_parser_file_has_an_entry_point():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["entry-points"]["logdoctor.parsers"] == {m: f"logdoctor_parsers.{m}:PARSER" for m in MODULES}
    assert sorted(parser.name for parser in PARSERS) == sorted(MODULES)
    assert not installed_parsers().errors


@pytest.mark.parametrize("key", PATTERNS)
def test_pattern_matches_its_sample(key):
    line = PATTERNS[key].sample + "\n"
    once = matched(line, plain=True)
    assert key in once
    assert matched(line * 30) == {name: 30 * count for name, count in once.items()}


@pytest.mark.parametrize("key", PATTERNS)
def test_other_parsers_keep_off_a_sample(key):
    # A setting claims no text, and the generic reader gets only what is left, so neither can take a line away.
    others = {name for name in matched(PATTERNS[key].sample + "\n") if not isinstance(PATTERNS[name].means, Setting)}
    others = {name for name in others - {"generic.pairs"} if name.partition(".")[0] != key.partition(".")[0]}
    assert others == OVERLAPS.get(key, set())


@pytest.mark.parametrize("key", ERRORS)
def test_known_error_matches_its_sample(key):
    error = ERRORS[key]
    assert regex.search(error.regex, error.sample)
    assert "python.exception" in matched(f"Traceback (most recent call last):\n{error.sample}\n")
    outranking = [other for other in ERRORS.values() if other.priority > error.priority and not other.frame]
    assert not [other.regex for other in outranking if regex.search(other.regex, error.sample)]


def test_patterns_suit_the_fast_path():
    slow = [key for index, key in enumerate(recogniser().keys) if recogniser().reads_digits >> index & 1]
    assert not slow, "write \\d for a digit"
    assert not [key for key, p in PATTERNS.items() if min((len(c.encode()) for c in p.cues), default=0) < 4]


RUNS = ("1", "1.", "1 ", "1,", "1, ", "1/", "a", "a ", "a.", "a/", "A", "'", '"', "(", "[", "{", "|", "-", ".", "nan ")


def hostile_lines(sample, cues):
    """As a start and what repeats after it: runs after pieces of the sample, and those pieces and the cues alone."""
    cuts = [found.end() for found in regex.finditer(r"\w+|[^\w ] ?| ", sample)]
    starts = [sample[:cut] for cut in sorted({0, *cuts[:: max(len(cuts) // 12, 1)]})]
    yield from ((start, run) for start in starts for run in RUNS)
    yield from (("", unit.strip() + gap) for unit in (*starts[1:], *cues) for gap in ("", " "))


def seconds(work, line):
    start = time.process_time()
    work(line)
    return time.process_time() - start


def assert_linear(work, sample, cues=()):
    """A line grows for as long as the time per character does. With a bounded repeat, that ends at the bound."""
    work("")
    for start, unit in hostile_lines(sample, cues):
        previous = 0
        for size in (2000, 8000, 32_000, 128_000):
            line = start + unit * (size // len(unit)) + "_!"
            taken = seconds(work, line)
            if taken < size * (1e-6 if unit in RUNS else 1e-7) or taken < 9 * previous:
                break
            assert taken < 1, f"slow on {line[:150]!r}"
            # A second timing rules out a hiccup of the machine.
            if (taken := min(taken, seconds(work, line))) < 9 * previous:
                break
            previous = taken
        else:
            pytest.fail(f"superlinear on {line[:150]!r}")


@pytest.mark.parametrize("key", [key for key, pattern in PATTERNS.items() if pattern.regex])
def test_pattern_is_linear(key):
    pattern = PATTERNS[key]
    sample = " ".join(pattern.sample.split())
    assert_linear(lambda line: find_all(pattern.regex, line, None), sample, pattern.cues)


@pytest.mark.parametrize("key", ERRORS)
def test_known_error_is_linear(key):
    assert_linear(lambda line: search(ERRORS[key].regex, line), ERRORS[key].sample)


def test_reading_pairs_is_linear():
    assert_linear(lambda line: list(read_pairs(line, 0, len(line))), "step 1 loss: 0.4", ("loss", "loss 1", "step 1"))


def format_rows():
    rows = ((parser.name, parser.title, parser.shows, parser.hides) for parser in PARSERS)
    return [f"| `{name}` | {title} | {shows} | {hides} |".replace("|  |", "| |") for name, title, shows, hides in rows]


def test_docs_list_every_format():
    lines = (ROOT / "docs" / "formats.md").read_text(encoding="utf-8").splitlines()
    table = lines[lines.index("| Name | Program | Shows | Cannot show |") + 2 :]
    assert table[: table.index("")] == format_rows()
