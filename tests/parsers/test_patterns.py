"""What holds for every built-in parser: its samples read right, its overlaps are declared, its time is linear."""

import importlib
import inspect
import pkgutil
import runpy
import time
import tomllib
from functools import cache, partial

import numpy as np
import pytest
import regex

import logdoctor_parsers
from logdoctor.model.vocabulary import COUNTERS, TEXT_FIELDS
from logdoctor.parsing.known_errors import topics_in
from logdoctor.parsing.pairs import read_pairs
from logdoctor.parsing.recognise import Recogniser
from logdoctor.parsing.regexes import find_all, search
from logdoctor.parsing.registry import installed_parsers
from logdoctor.parsing.scanner import Scanner
from logdoctor.plugin import Parser, Pattern, Setting
from logdoctor_parsers import mistakes
from logdoctor_parsers._priority import Priority
from support import ROOT

MODULES = [module.name for module in pkgutil.iter_modules(logdoctor_parsers.__path__) if module.name[0] != "_"]
BUILT_IN = [parser for parser in installed_parsers().parsers if parser.name in MODULES]
EXAMPLE = runpy.run_path(str(ROOT / "examples" / "logdoctor-acme" / "logdoctor_acme.py"))["PARSER"]
PARSERS = [*BUILT_IN, EXAMPLE]
PATTERNS = {f"{parser.name}.{pattern.name}": pattern for parser in PARSERS for pattern in parser.patterns}
ERRORS = {f"{parser.name}.{index}": error for parser in PARSERS for index, error in enumerate(parser.errors)}
CATALOGUE = topics_in(mistakes.PARSER.error_folder)


@cache
def recogniser():
    return Recogniser(PARSERS, trusted=MODULES)


def scanned(text, plain=False, by=None):
    scanner = Scanner(by or recogniser(), plain=plain)
    scanner.feed(text.encode())
    scanner.finish()
    return {key: rows for key, rows in scanner.tables().items() if len(rows)}


def matched(text, plain=False):
    return {key: len(rows) for key, rows in scanned(text, plain).items()}


def values_read(key):
    """The named fields, counters and readings that a pattern takes from its own sample."""
    pattern = PATTERNS[key]
    rows = scanned(pattern.sample + "\n", plain=True)[key]
    names = [*regex.compile(pattern.regex).groupindex, *sorted(COUNTERS), *rows.names]
    present = [name for name in names if rows.has(name)[0]]
    values = {name: rows.text(name)[0] if name in TEXT_FIELDS else rows[name][0].item() for name in present}
    return {f"validation {name.printed}" if rows.is_validation(name) else name: values[name] for name in values}


def parser_of(key):
    return key.partition(".")[0]


def matches_alone(pattern, sample):
    """Whether a pattern matches where no other can take the text first."""
    if not find_all(pattern.regex, " ".join(sample.split()), None):
        return False
    alone = Recogniser([Parser(name="alone", title="Alone", patterns=(pattern,))])
    return bool(scanned(sample + "\n", plain=True, by=alone))


def rivals(key, patterns):
    """The other patterns that match in this one's sample, whoever would keep the text.

    A setting claims no text, and the generic reader (which has no regex) gets only what is left, so neither counts.
    """
    claiming = [name for name, other in patterns.items() if other.regex and not isinstance(other.means, Setting)]
    return [name for name in claiming if name != key and matches_alone(patterns[name], patterns[key].sample)]


def is_declared_to_win(winner, loser, entries):
    """Whether the source says so: by priority, or by the order within one parser. A parser's name must not decide."""
    if entries[winner].priority != entries[loser].priority:
        return entries[winner].priority > entries[loser].priority
    order = list(entries)
    return parser_of(winner) == parser_of(loser) and order.index(winner) < order.index(loser)


def undeclared_overlaps(key, patterns):
    return [rival for rival in rivals(key, patterns) if not is_declared_to_win(key, rival, patterns)]


def test_every_parser_file_has_an_entry_point():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert project["entry-points"]["logdoctor.parsers"] == {m: f"logdoctor_parsers.{m}:PARSER" for m in MODULES}
    assert sorted(parser.name for parser in BUILT_IN) == sorted(MODULES), "install again: pip install -e ."
    assert not installed_parsers().errors


@pytest.mark.parametrize("key", PATTERNS)
def test_pattern_matches_its_sample(key):
    line = PATTERNS[key].sample + "\n"
    once = matched(line, plain=True)
    assert key in once
    assert matched(line * 30) == {name: 30 * count for name, count in once.items()}


@pytest.mark.parametrize("key", PATTERNS)
def test_sample_gives_the_values_written_beside_it(key):
    found, expected = values_read(key), dict(PATTERNS[key].reads)
    np.testing.assert_equal(found, expected, err_msg=f"the sample gives {found}, and `reads` says {expected}")


@pytest.mark.slow
@pytest.mark.parametrize("key", [key for key, pattern in PATTERNS.items() if not isinstance(pattern.means, Setting)])
def test_every_overlap_is_declared(key):
    assert undeclared_overlaps(key, PATTERNS) == [], "narrow a regex, or give one of the patterns a Priority"


@pytest.mark.parametrize(
    ("rival", "priority", "is_declared"),
    [
        ("zebra.step", Priority.NORMAL, False),
        ("zebra.step", Priority.SPECIAL_CASE, False),
        ("zebra.step", Priority.COMMON_WORDING, True),
        ("acme.any_step", Priority.NORMAL, True),
    ],
)
def test_an_overlap_is_seen_even_where_the_rival_loses(rival, priority, is_declared):
    patterns = {
        "acme.step": Pattern("step", r"acme step \d+", sample="acme step 7"),
        rival: Pattern("step", r"step \d+", priority=priority),
    }
    assert rivals("acme.step", patterns) == [rival]
    assert undeclared_overlaps("acme.step", patterns) == ([] if is_declared else [rival])


@pytest.mark.slow
@pytest.mark.parametrize("key", PATTERNS)
def test_no_other_parser_reads_the_rest_of_a_sample(key):
    claiming = [name for name in matched(PATTERNS[key].sample + "\n") if not isinstance(PATTERNS[name].means, Setting)]
    assert [name for name in claiming if PATTERNS[name].regex and parser_of(name) != parser_of(key)] == []


@pytest.mark.parametrize("key", ERRORS)
def test_known_error_matches_its_sample(key):
    error = ERRORS[key]
    assert regex.search(error.regex, error.sample)
    assert "python.exception" in matched(f"Traceback (most recent call last):\n{error.sample}\n")


@pytest.mark.parametrize("key", ERRORS)
def test_every_overlap_of_known_errors_is_declared(key):
    # An error that also asks for a frame cannot match a sample, which has none.
    others = [name for name, other in ERRORS.items() if name != key and not other.frame]
    matching = [name for name in others if regex.search(ERRORS[name].regex, ERRORS[key].sample)]
    assert [ERRORS[name].regex for name in matching if not is_declared_to_win(key, name, ERRORS)] == []


def test_priorities_keep_the_numbers_that_plugins_rank_against():
    assert [level.value for level in Priority] == [30, 20, 5, 1, 0, -1, -3, -5]


@pytest.mark.parametrize("module", MODULES)
def test_priorities_are_given_by_name(module):
    source = inspect.getsource(importlib.import_module(f"logdoctor_parsers.{module}"))
    assert regex.findall(r"priority=-?\d+", source) == []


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


@pytest.mark.slow
@pytest.mark.parametrize("key", [key for key, pattern in PATTERNS.items() if pattern.regex])
def test_pattern_is_linear(key):
    pattern = PATTERNS[key]
    sample = " ".join(pattern.sample.split())
    assert_linear(lambda line: find_all(pattern.regex, line, None), sample, pattern.cues)


@pytest.mark.slow
@pytest.mark.parametrize("key", ERRORS)
def test_known_error_is_linear(key):
    assert_linear(lambda line: search(ERRORS[key].regex, line), ERRORS[key].sample)


@pytest.mark.slow
@pytest.mark.parametrize("topic", CATALOGUE)
def test_catalogue_is_linear(topic):
    for entry in CATALOGUE[topic]:
        for source in filter(None, (entry.regex, entry.frame)):
            assert_linear(partial(search, source), entry.sample.splitlines()[-1])


@pytest.mark.slow
def test_reading_pairs_is_linear():
    assert_linear(lambda line: list(read_pairs(line, 0, len(line))), "step 1 loss: 0.4", ("loss", "loss 1", "step 1"))
