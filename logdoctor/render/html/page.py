"""What the HTML pages have in common: templates, and the style and script that are set into them."""

import base64
import hashlib
import re
from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from logdoctor.model import wording
from logdoctor.render import facts
from logdoctor.report.charts.model import letter

_CODE_LIKE = re.compile(r"(?<![^\s(])(?:--[a-z]|[\w.]{0,80}[_/=])(?:[^\s()]|\([^\s()]*\)){0,100}(?<![.,;:])")
CHART_SCRIPTS = ("readings", "scales", "panel", "strips", "readout", "controls", "charts")
_WORD_BOUNDARY = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z])|(?<=\w/)(?=\w)")


def render_page(name: str, styles: Sequence[str], scripts: Sequence[str], **values: Any) -> str:
    """Returns a page with these style sheets and scripts inlined. Its policy forbids other scripts, and requests."""
    script = Markup("\n").join([Markup('"use strict";'), *(_asset(f"scripts/{own}.js") for own in ("dom", *scripts))])
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = Markup().join(_asset(f"templates/{sheet}.css") for sheet in ("base", *styles))
    return _environment().get_template(f"{name}.html").render(script=script, digest=digest, style=style, **values)


def _asset(path: str) -> Markup:
    """Returns the text of a style sheet or script."""
    return Markup(files("logdoctor.render.html").joinpath(path).read_text("utf-8"))


@cache
def _environment() -> Environment:
    """Returns Jinja set up to escape every value."""
    environment = Environment(
        loader=PackageLoader("logdoctor.render.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "prose": _prose,
        "instruction": _instruction,
        "breakable": _breakable,
        "counted": wording.count,
    }
    environment.globals |= {"facts": facts, "letter": letter}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _breakable(text: str) -> Markup:
    """Returns text as HTML in which a path, or a name such as `ZeroDivisionError`, may wrap between its words."""
    return Markup("<wbr>").join(_WORD_BOUNDARY.split(text))


def _instruction(text: str) -> Markup:
    """Returns advice as HTML, with options, calls and paths set as code though they have no backticks."""
    return _prose(text if "`" in text else _CODE_LIKE.sub(r"`\g<0>`", text))


def _prose(text: str) -> Markup:
    """Returns a sentence as HTML, with what stands in backticks set as code."""
    pieces = re.split(r"`([^`]{1,200})`", text)
    return Markup().join(Markup("<code>%s</code>") % p if index % 2 else escape(p) for index, p in enumerate(pieces))
