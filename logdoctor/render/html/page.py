"""What the HTML pages have in common: templates, and the style and script that are set into them."""

import base64
import hashlib
import re
from functools import cache
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from logdoctor.model import wording
from logdoctor.render import facts
from logdoctor.report.charts.model import letter

_CODE_LIKE = re.compile(r"(?<![^\s(])(?:--[a-z]|[\w.]{0,80}[_/=])(?:[^\s()]|\([^\s()]*\)){0,100}(?<![.,;:])")


def render_page(name: str, like: str = "", **values: Any) -> str:
    """Returns a page with its style and script inlined. Its policy runs only that script, and forbids requests.

    `like` names another page, whose script and style this one builds on.
    """
    script = _asset(f"{like or name}.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = Markup().join(_asset(f"{sheet}.css") for sheet in ("base", like, name) if sheet)
    return _environment().get_template(f"{name}.html").render(script=script, digest=digest, style=style, **values)


def _asset(name: str) -> Markup:
    """Returns a style sheet or script from the templates folder."""
    return Markup(files("logdoctor.render.html").joinpath("templates", name).read_text("utf-8"))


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
    environment.filters |= {"prose": _prose, "instruction": _instruction, "counted": wording.count}
    environment.globals |= {"facts": facts, "letter": letter}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _instruction(text: str) -> Markup:
    """Returns advice as HTML, with options, calls and paths set as code though they have no backticks."""
    return _prose(text if "`" in text else _CODE_LIKE.sub(r"`\g<0>`", text))


def _prose(text: str) -> Markup:
    """Returns a sentence as HTML, with what stands in backticks set as code."""
    pieces = re.split(r"`([^`]{1,200})`", text)
    return Markup().join(Markup("<code>%s</code>") % p if index % 2 else escape(p) for index, p in enumerate(pieces))
