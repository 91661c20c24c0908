"""Imports point down the flow, and the public surface stays small."""

import ast
import subprocess
import sys

import pytest

import logdoctor
from logdoctor.rules import RULES
from support import ROOT, SAMPLES


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def test_parsers_use_only_the_plugin_api():
    used = {
        name for path in (ROOT / "parsers").rglob("*.py") for name in imports(path) if name.startswith("logdoctor.")
    }
    assert {name.rpartition(".")[0] for name in used} == {"logdoctor.plugin"}


def test_rules_never_read_text():
    used = {name for path in (ROOT / "logdoctor" / "rules").rglob("*.py") for name in imports(path)}
    assert not [name for name in used if name.startswith(("logdoctor.ingest", "logdoctor.parsing.sources"))]
    assert not used & {"re", "regex"}


def test_the_public_names():
    assert dir(logdoctor) == ["Comparison", "InputError", "Report", "__version__", "compare", "diagnose"]
    public = [name for name in dir(logdoctor.Report) if not name.startswith("_")]
    assert public == ["headline", "plot", "to_dict", "to_frame", "to_html", "to_markdown", "verdict"]


@pytest.mark.slow
def test_a_diagnosis_imports_neither_pandas_nor_matplotlib():
    program = (
        "import sys, logdoctor; logdoctor.diagnose(sys.argv[1]); print({'pandas', 'matplotlib'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", program, SAMPLES / "nan-guard.log"], capture_output=True, text=True)
    assert result.stdout == "set()\n"


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_each_rule_has_its_page(rule):
    headings = [line for line in rule.description.splitlines() if line.startswith("#")]
    assert headings == ["## What it detects", "## Why it matters", "## When it is wrong", "## What to try"]
