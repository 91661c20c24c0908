"""Finds the values that are bound to a secret-like name: in a shell, code, a list of arguments, JSON, YAML or prose.

Three questions are kept apart: how secret the name is, what binds a value to it, and what that value looks like.
"""

import re
import string
from collections.abc import Iterator
from enum import Enum, auto

from logdoctor.report.redact.spans import MASK, Span
from logdoctor.report.redact.words import looks_random, words_of

_LONGEST_NAME = 60
_LONGEST_VALUE = 400
_NAME_CHARACTERS = f"{string.ascii_letters}{string.digits}_-"
_END_OF_A_NAME = rf"(?i:token|key|secret|pass|pwd|pat|cred|auth|webhook|cookie|login|dsn)[\w-]{{0,{_LONGEST_NAME}}}+"

_FIRST_WORD_IN_PROSE = r"(?i)\b(?:api|access|secret|auth) $"

# These are matched against a name's words, joined by spaces.
_PASSWORD = r"pass ?(?:word|wd|phrase)s?\b"
_SURE_NAME = (
    rf"{_PASSWORD}|secrets?\b|\b(?:credentials?|creds)\b|(?:api|access|private|account|license|wandb) ?keys?\b"
    r"|\b(?:auth|access|api|hub|hf|session|bearer|github|gitlab|gh|refresh|bot|slack) ?(?:token|pat)\b"
    r"|\b(?:db|smtp|mail|user|admin) (?:pass|pwd)\b"
)
_SURE_VARIABLE = r"token\b|\bkey\b|\bpat\b| (?:pass|pwd)\b"
_POSSIBLE_NAME = r"(?:token|key)s?\b|\b(?:pat|pass|pwd|auth|authorization|webhook|cookie|login|dsn)\b"
_ABOUT_A_SECRET = (
    r"\b(?:file|path|dir|name|type|len|length|size|count|error|exception|warning|loss|acc|accuracy)$"
    r"|\b(?:[be]os|pad|unk|sep|cls|mask|image|start|end|per) token\b"
)

_QUOTE = r"\\{0,3}['\"`]"
_GAP = r"[ \t]{0,40}"
_BINDERS = (
    rf"{_GAP}: ?[A-Za-z][\w.]{{0,30}}(?:\[[\w., |]{{1,40}}\])?(?: ?\| ?None)? ?= ?(?=[bfru]?{_QUOTE})",  # key: str = '
    rf"{_QUOTE}, ?{_QUOTE}value{_QUOTE}: ?",  # {'name': 'KEY', 'value': '
    rf"{_QUOTE},[^()\n]{{0,80}}?\bdefault ?= ?",  # add_argument('--key', type=str, default='
    rf"{_QUOTE},{_GAP}(?=[bfru]?{_QUOTE})",  # ['--key', '   setdefault('KEY', '
    rf"(?:{_QUOTE}\]?)?{_GAP}(?:=>|:[=-]|[=:](?![=:])|%3[AD]|\.{{3,100}} ){_GAP}",  # KEY=   'key':   key ......
    r">(?=[^<>\n]{1,400}</)",  # <key>
)
_AFTER_AN_OPTION = r" +(?![-=:])"
_LOOSE_BINDER = rf"\(|{_QUOTE}?(?: (?:is|was|set to|provided:|value:?))?[ \t│|]{{1,40}}"
"""As in prose or a table, where anything may follow a name."""
_VALUE = (
    rf"(?:(?:\[|\(|Secret\w{{0,5}}\()?[bfru]?(?={_QUOTE}))?"
    rf"(?:(?P<quote>{_QUOTE})(?P<quoted>[^\n]{{0,{_LONGEST_VALUE}}}?)(?P=quote)"
    rf"|(?:{_QUOTE})?(?P<bare>[^\s'\"]{{1,{_LONGEST_VALUE}}}))"
)
_AFTER_A_BARE_VALUE = r"[,;&][\w-]{1,40}=|</|[.,;)\]}`\\]{1,8}$"

_NO_SECRET = (
    r"(?i:none|true|false|null|nan|-?inf|not|unset|missing|required|str|)|\*+|\.\.\.|<[^>]*>|\{\w*\}?|\$\{?[A-Z_]+\}?"
    r"|--[a-z_-]+|[A-Z]+(?:_[A-Z]+)+|-?\d+\.\d+(?:e[-+]?\d+)?|(?:self|args|cfg|config|os)\.[a-z_.]+[(\[]?"
)
"""Placeholders, the next option, another variable's name, a metric, and code that only fetches the secret."""
_COUNT_OR_PATH = r"-?\d{1,6}(?:e[-+]\d+)?|[~.]{0,2}/[\w./-]*\.\w{1,5}"
_KEY_LIKE = r"(?=.*[A-Za-z0-9]{10})[\w+/=.~:%-]{16,}"
_WORD_WITH_DIGITS = r"(?=.*\d)[A-Za-z][\w.-]{7,}"


class _Secrecy(Enum):
    PASSWORD = auto()
    """Even a number or a path may be one."""
    SURE = auto()
    LIKELY = auto()
    """As a bare `token`, or a sure name in prose: a word with digits is enough."""
    POSSIBLE = auto()
    """As `sort_key` or `eos_token`: the value decides."""


_SURE = (_Secrecy.PASSWORD, _Secrecy.SURE)


def bound_secrets(text: str) -> Iterator[Span]:
    """Yields where the text holds the value of a name such as `API_KEY`."""
    done = 0
    for found in re.finditer(_END_OF_A_NAME, text):
        if found.start() < done:
            continue
        before = text[max(found.start() - _LONGEST_NAME, 0) : found.start()]
        name = before.removeprefix(before.rstrip(_NAME_CHARACTERS)) + found.group()
        if first_word := re.search(_FIRST_WORD_IN_PROSE, before):
            name = first_word.group() + name
        if span := _secret_after(name, text, found.end()):
            done = span.end
            yield span


def _secret_after(name: str, text: str, position: int) -> Span | None:
    """Returns where the value of the name that ends at `position` lies, if that is a secret."""
    secrecy = _secrecy_of(name)
    if secrecy is None:
        return None
    binders = [*_BINDERS, _AFTER_AN_OPTION] if name.startswith("-") else _BINDERS
    binder = re.compile("|".join(binders)).match(text, position)
    if binder is None:
        binder = re.compile(_LOOSE_BINDER).match(text, position)
        secrecy = _Secrecy.LIKELY if secrecy in _SURE else _Secrecy.POSSIBLE
    value = binder and re.compile(_VALUE).match(text, binder.end())
    if not value:
        return None
    span = _span_of(value)
    if not _is_secret(name, secrecy, text[span.start : span.end]):
        return None
    is_cut_short = span.end - span.start == _LONGEST_VALUE
    rest = re.compile(r"[^\s'\"]+").match(text, span.end) if is_cut_short else None
    return span._replace(end=rest.end()) if rest else span


def _secrecy_of(name: str) -> _Secrecy | None:
    """Returns how surely a name holds a secret, wherever the telling word stands in it, or None if it has none."""
    words = " ".join(words_of(name))
    if words == "token" and not name.isupper():
        return _Secrecy.LIKELY
    if not re.search(_SURE_NAME, words) and not (name.isupper() and re.search(_SURE_VARIABLE, words)):
        return _Secrecy.POSSIBLE if re.search(_POSSIBLE_NAME, words) else None
    if re.search(_ABOUT_A_SECRET, words):
        return _Secrecy.POSSIBLE
    return _Secrecy.PASSWORD if re.search(rf"(?:{_PASSWORD}|pass|pwd)$", words) else _Secrecy.SURE


def _span_of(value: re.Match[str]) -> Span:
    """Returns where a value lies. A bare one ends before the next argument, a closing bracket or a full stop."""
    if value["bare"] is None:
        return Span(*value.span("quoted"))
    start, end = value.span("bare")
    rest = re.search(_AFTER_A_BARE_VALUE, value["bare"])
    return Span(start, start + rest.start() if rest else end)


def _is_secret(name: str, secrecy: _Secrecy, value: str) -> bool:
    """Returns whether a named value is a credential."""
    if value == name or value.startswith(MASK) or re.fullmatch(_NO_SECRET, value):
        return False
    if secrecy in _SURE:
        return secrecy is _Secrecy.PASSWORD or not re.fullmatch(_COUNT_OR_PATH, value)
    value = value.removesuffix(MASK)
    return is_key_like(value) or (secrecy is _Secrecy.LIKELY and bool(re.fullmatch(_WORD_WITH_DIGITS, value)))


def is_key_like(value: str) -> bool:
    """Returns whether a value is so long and random that it is nothing but a key."""
    return bool(re.fullmatch(_KEY_LIKE, value)) and looks_random(value)
