"""Who keeps a name that two parsers have, so that a new built-in parser never breaks a user's own."""

import sys
from importlib.metadata import EntryPoint, entry_points
from types import SimpleNamespace

import pytest

from logdoctor import InputError
from logdoctor.ingest import limits
from logdoctor.parsing import registry
from logdoctor.plugin import Parser, Pattern
from support import diagnosis

OWN_LINES = "T1 >> J=2.5\nT2 >> J=2.25\n"
CRASH = "Traceback (most recent call last):\nKeyError: 'label'\n"
OWN_KERAS = Parser(name="keras", title="Our own", patterns=(Pattern("line", r"J=(?P<loss>\S+)"),))


@pytest.fixture
def installed_with(monkeypatch):
    """Returns a function that finds the parsers afresh, with these plugins installed."""

    def find(**plugins):
        monkeypatch.setitem(sys.modules, "our_plugins", SimpleNamespace(**plugins))
        added = [EntryPoint(name, f"our_plugins:{name}", registry.GROUP) for name in plugins]
        monkeypatch.setattr(registry, "entry_points", lambda group: [*entry_points(group=group), *added])
        return registry.installed_parsers.__wrapped__()

    return find


def named(installed, name):
    return [parser for parser in installed.parsers if parser.name == name]


@pytest.mark.parametrize("entry_name", ["a", "keras", "z"])
def test_a_plugin_replaces_the_built_in_parser_of_its_name(installed_with, entry_name):
    installed = installed_with(**{entry_name: OWN_KERAS})
    assert (named(installed, "keras"), installed.errors) == ([OWN_KERAS], ())
    assert "keras" not in installed.built_in


def test_a_broken_plugin_leaves_the_built_in_parser_in_place(installed_with):
    installed = installed_with(ours=Parser(name="keras", title="", patterns=(Pattern("line", "("),)))
    assert "keras" in installed.built_in
    assert "The parser ours could not be loaded" in installed.errors[0]


def test_the_second_plugin_of_one_name_is_refused(installed_with):
    installed = installed_with(first=OWN_KERAS, second=Parser(name="keras", title="Another"))
    assert named(installed, "keras") == [OWN_KERAS]
    assert "another parser is already named 'keras'" in installed.errors[0]


@pytest.mark.parametrize("name", ["keras", "python", "generic"])
def test_a_format_takes_a_built_in_name_and_the_other_lines_are_still_read(tmp_path, name):
    config = tmp_path / "own.toml"
    config.write_text(f"[[format]]\nname = '{name}'\nline = 'T{{step}} >> J={{loss}}'")
    report = diagnosis(OWN_LINES + CRASH, config=config)
    assert (report["formats"], report["attempts"][0]["last_step"]) == ([name], 2)
    assert report["ending"]["exception"] == "KeyError"


def test_a_format_with_a_built_in_name_is_still_stopped_if_it_runs_away(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.1)
    config = tmp_path / "own.toml"
    config.write_text("[[format]]\nname = 'keras'\npattern = '^(?P<loss>(a|aa|a?)+)+$'")
    with pytest.raises(InputError, match=r"keras\.line1 was stopped"):
        diagnosis("a" * 60 + "!\n", config=config)
