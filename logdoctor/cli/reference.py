"""`logdoctor formats` and `logdoctor rules`."""

import sys
from typing import Annotated

import typer

from logdoctor.cli.common import ConfigFile, NoRedact, complain
from logdoctor.config import load_config
from logdoctor.errors import InputError
from logdoctor.parsing.registry import installed_parsers
from logdoctor.pipeline import all_parsers, open_run
from logdoctor.render.terminal.styled import show, width_of
from logdoctor.rules import RULES


def formats(
    log: Annotated[
        str | None, typer.Argument(metavar="[LOG]", help="Show what was and was not read from this log.")
    ] = None,
    no_redact: NoRedact = False,
    config: ConfigFile = None,
) -> None:
    """List the known formats, or show what was read from a log."""
    from logdoctor.render.terminal.formats import known_formats, what_was_read
    from logdoctor.report.coverage import coverage_of

    settings, width = load_config(config), width_of(sys.stdout)
    errors = tuple(installed_parsers().errors)
    if log is None:
        show(known_formats(all_parsers(settings), width), sys.stdout)
    else:
        with open_run([log], settings) as analysis:
            show(what_was_read(coverage_of(analysis.sources, analysis.timeline, not no_redact), width), sys.stdout)
        errors = analysis.diagnosis.errors
    for error in errors:
        complain(error)


def rules(rule: Annotated[str | None, typer.Argument(metavar="[ID]", help="Show this rule's page.")] = None) -> None:
    """List the rules, or show one rule's page."""
    from logdoctor.render.terminal.formats import rule_list, rule_page

    if rule is not None and rule not in RULES:
        raise InputError(f"there is no rule {rule!r}. The rules are: {', '.join(RULES)}")
    width = width_of(sys.stdout)
    show(rule_list(list(RULES.values()), width) if rule is None else rule_page(RULES[rule], width), sys.stdout)
