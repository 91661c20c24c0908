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

_CODE_LIKE = re.compile(r"(?<![^\s(])(?:--[a-z]|[\w.]{0,80}[_/=])(?:[^\s()]|\([^\s()]*\)){0,100}(?<![.,;:])")


def render_page(name: str, **values: Any) -> str:
    """The page's policy lets only our own script run, and forbids every request."""
    script = _asset(f"{name}.js")
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    style = _asset("base.css") + _asset(f"{name}.css")
    return _environment().get_template(f"{name}.html").render(script=script, digest=digest, style=style, **values)


@cache
def _asset(name: str) -> Markup:
    return Markup(files("logdoctor.render.html").joinpath("templates", name).read_text("utf-8"))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("logdoctor.render.html"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"prose": _prose, "instruction": _instruction, "counted": wording.count}
    environment.globals |= {"facts": facts}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment


def _instruction(text: str) -> Markup:
    """Advice names options, calls and paths without backticks, since a terminal would show them."""
    return _prose(text if "`" in text else _CODE_LIKE.sub(r"`\g<0>`", text))


def _prose(text: str) -> Markup:
    """Our sentences set commands in backticks."""
    pieces = re.split(r"`([^`]{1,200})`", text)
    return Markup().join(Markup("<code>%s</code>") % p if index % 2 else escape(p) for index, p in enumerate(pieces))
