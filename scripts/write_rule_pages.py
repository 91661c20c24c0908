"""Writes docs/rules.md from the rules' docstrings and thresholds."""

import re
from pathlib import Path

from logdoctor.rules import RULES

INTRODUCTION = """# Rules

`logdoctor rules ID` prints the same pages. Thresholds can be set, and rules turned off, in
[the configuration](configuration.md). `scripts/write_rule_pages.py` writes this file from the rules' source.

| Rule | Reports |
|---|---|
"""


def manual() -> str:
    index = "".join(f"| [`{rule.id}`](#{rule.id}) | {rule.title} |\n" for rule in RULES.values())
    pages = (
        re.sub(r"(?m)^## (.*)\n+", r"**\1.**\n\n", rule.page).replace(".**\n\n", ".** ") for rule in RULES.values()
    )
    return INTRODUCTION + index + "".join("\n#" + page.replace("** | Name", "**\n\n| Name") for page in pages)


if __name__ == "__main__":
    (Path(__file__).parent.parent / "docs" / "rules.md").write_text(manual(), encoding="utf-8")
