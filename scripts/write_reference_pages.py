"""Writes docs/rules.md from the rules, and the table in docs/formats.md from the built-in parsers."""

import importlib
import pkgutil
import re
from pathlib import Path

import logdoctor_parsers
from logdoctor.plugin import Parser
from logdoctor.rules import RULES

DOCS = Path(__file__).parent.parent / "docs"
FORMATS_HEADER = "| Name | Program | Shows | Cannot show |\n|---|---|---|---|\n"
RULES_INTRODUCTION = """# Rules

`logdoctor rules ID` prints the same pages. Thresholds can be set, and rules turned off, in
[the configuration](configuration.md). `scripts/write_reference_pages.py` writes this file from the rules' source.

| Rule | Reports |
|---|---|
"""


def rules_page() -> str:
    """Returns an index of the rules, followed by each rule's page."""
    index = "".join(f"| [`{rule.id}`](#{rule.id}) | {rule.title} |\n" for rule in RULES.values())
    return RULES_INTRODUCTION + index + "".join(as_section(rule.page) for rule in RULES.values())


def as_section(page: str) -> str:
    """Returns a rule's page one heading level down, with its subheadings as bold words that open their paragraphs."""
    page = re.sub(r"(?m)^## (.*)\n+", r"**\1.** ", page)
    # A table cannot share a line with the bold words.
    return "\n#" + page.replace("** | Name", "**\n\n| Name")


def built_in_parsers() -> list[Parser]:
    """Returns the parser of each file, whether or not its entry point is installed yet."""
    names = [module.name for module in pkgutil.iter_modules(logdoctor_parsers.__path__)]
    return [importlib.import_module(f"logdoctor_parsers.{name}").PARSER for name in names if not name.startswith("_")]


def formats_page() -> str:
    """Returns docs/formats.md with its table of formats written anew. The rest of that page is written by hand."""
    before, table_onwards = (DOCS / "formats.md").read_text(encoding="utf-8").split(FORMATS_HEADER)
    _old_rows, after = table_onwards.split("\n\n", maxsplit=1)
    rows = (f"| `{p.name}` | {p.title} | {p.shows} | {p.hides} |\n" for p in built_in_parsers())
    return before + FORMATS_HEADER + "".join(rows).replace("|  |", "| |") + "\n" + after


PAGES = {"rules.md": rules_page, "formats.md": formats_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (DOCS / name).write_text(page(), encoding="utf-8")
