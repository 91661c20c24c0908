"""Masks credentials, and for what is handed to others also user names, host names and addresses."""

import ipaddress
import re
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

_Data = TypeVar("_Data")

MASK = "…"
"""The same mark as for a cut, so that a quote is still a piece of its line."""

_SECRET_NAME = (
    r"(?:[A-Z][A-Z0-9_]{0,60}_(?:TOKEN|KEY|KEY_ID|SECRET|PASSWORD|PASS)|TOKEN|PASSWORD|SECRET"
    r"|(?i:(?:\w{1,40}[_-])?(?:api[_-]?key|(?:access|secret|private|account|wandb)[_-]?key|password|passwd|secret"
    r"|(?:auth|access|api|hub|hf|session|bearer|github|gh)[_-]?token))|token)"
)
_CREDENTIALS = re.compile(
    "|".join(
        (
            r"(?<=://)(?P<login>[^\s/@:]{0,200}:[^\s/]{1,400}|[\w-]{16,400})(?=@[\w.\[-])",
            r"(?i:[?&;](?:x-amz-[\w-]+|x-goog-[\w-]+|sig|signature|awsaccesskeyid|googleaccessid|key-pair-id|policy|\w*token|\w*key)=)"
            r"(?P<parameter>[^\s&'\"<>]+)",
            r"(?<![A-Za-z0-9])(?P<token>hf_[A-Za-z0-9]{20,}|api_org_\w{20,}|gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{20,}|glpat-[\w-]{16,}"
            r"|(?:AKIA|ASIA)[A-Z0-9]{16}|sk-[\w-]{20,}|xox[abprs]-[\w-]{10,}|wandb_v\d_[\w-]{20,}|AIza[\w-]{30,}|eyJ[\w-]{10,}\.[\w-]{10,}\.[\w-]+)",
            rf"(?<![A-Za-z0-9]){_SECRET_NAME}\\?['\"]? ?[=:] ?\\?['\"]?"
            r"(?!(?:None|True|False|null|true|false)\b|[<…$]|[-\d.]{1,12}(?![\w.-]))(?P<value>[^\s'\",;&)}\\]{3,})",
            r"--(?:[\w-]{1,30}[_-])?(?:token|key|password|secret) (?P<argument>[^\s'\"-][^\s'\"]{7,})",
            r"(?i:\b(?:bearer|authorization: (?:basic|token)|wandb login(?: --\w+)*) )(?P<header>[\w.~+/=-]{12,})",
            r"(?i:(?:wandb|api key)\b[^\n]{0,60}?)(?<![\w/-])(?P<wandb>[0-9a-f]{40})\b",
        )
    )
)
_HOME = re.compile(
    r"(?:/(?:home\d?|homes|Users|users|export/home)/|[A-Za-z]:(?:\\{1,4}|/)Users(?:\\{1,4}|/))(?P<user>[\w.@-]+(?: [A-Z]\w+(?=[\\/]))?)"
)
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]{1,64}@(?:[A-Za-z][\w-]{0,62}\.){1,6}[A-Za-z]{2,24}\b")
_IPV4 = re.compile(r"(?<![\w.+-])(?<!==)(?<![Vv]ersion )(?<![Vv]ersion: )(?:\d{1,3}\.){3}\d{1,3}(?![\w-]|\.\d)")
_IPV6 = re.compile(r"(?<![\w:.])(?:[0-9a-fA-F]{0,4}:){2,7}[0-9a-fA-F]{1,4}(?![\w:])")
_NAME = r"(?P<host>[A-Za-z][\w-]{0,62}(?:\.[A-Za-z0-9][\w-]{0,62}){0,6})"
_HOSTS = tuple(
    re.compile(pattern)
    for pattern in (
        rf"(?i:\b(?:host(?:name)?|node(?:_?name|list)?|master[_ -]addr)['\"]? {{0,8}}[:=] {{0,2}}['\"]?)(?:[\w.-]{{1,40}}@)?{_NAME}",
        rf"\b(?:ON|Rank \d+ on|, node|slurmstepd-|(?<=srun: )error:|initialized host) ?{_NAME}(?= CANCELLED|[:,] | [a-z])",
        rf"(?<![\w.-]){_NAME}:\d+(?::\d+)? \[\d+\] NCCL",
        rf"\b[a-z][a-z0-9+]{{1,10}}://(?:[^\s/@]{{1,400}}@)?{_NAME}",
        rf"(?<![\w.-])[\w.-]{{1,40}}@{_NAME}(?=:[~/])",
        rf"tfevents\.\d+\.{_NAME}(?=\.\d|$| )",
        r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d_(?P<host>[\w-]+)",
        r"(?<![\w.-])(?P<host>[a-z][\w-]{0,62}(?:\.[\w-]{1,62}){0,5}\.(?:internal|local|lan|corp|cluster|edu))(?![\w.(/])",
    )
)
_PUBLIC = re.compile(
    r"(?:^|\.)(?:localhost|pytorch\.org|huggingface\.co|github\.com|nvidia\.com|python\.org|wandb\.ai|readthedocs\.io)$"
)
_ORDINARY_WORDS = frozenset(
    "user users root home data train main model test admin shared none true false gpu cuda node loss step".split()
)


def map_strings(data: _Data, change: Callable[[str], str]) -> _Data:
    result: Any = data
    if isinstance(data, str):
        result = change(data)
    elif isinstance(data, list):
        result = [map_strings(item, change) for item in data]
    elif isinstance(data, dict):
        result = {key: map_strings(item, change) for key, item in data.items()}
    return cast(_Data, result)


class Redactor:
    """`learn` finds the names of users and hosts, so that they are also masked where nothing marks them as such."""

    def __init__(self, identities: bool) -> None:
        self.replaced: set[str] = set()
        self._identities = identities
        self._names: dict[str, str] = {}
        self._known: re.Pattern[str] | None = None

    def learn(self, texts: Iterable[str], hosts: Iterable[str] = ()) -> None:
        found = dict.fromkeys(hosts, "HOST")
        for text in texts:
            found |= {home["user"]: "USER" for home in _HOME.finditer(text)}
            found |= {host["host"]: "HOST" for pattern in _HOSTS for host in pattern.finditer(text)}
        found |= {
            name.partition(".")[0]: kind
            for name, kind in found.items()
            if kind == "HOST" and re.search(r"\d", name.partition(".")[0])
        }
        for name, kind in found.items():
            if len(name) > 2 and name.lower() not in _ORDINARY_WORDS and not _PUBLIC.search(name):
                self._names.setdefault(name, kind)
        if self._names:
            names = "|".join(map(re.escape, sorted(self._names, key=len, reverse=True)))
            self._known = re.compile(rf"(?<![A-Za-z0-9])(?:{names})(?![A-Za-z0-9])")

    def __call__(self, text: str) -> str:
        text = _CREDENTIALS.sub(lambda found: self._swap(found, found.lastgroup or 0, MASK), text)
        if not self._identities:
            return text
        text = _EMAIL.sub(lambda found: self._swap(found, 0, "EMAIL"), text)
        text = _HOME.sub(lambda found: self._swap(found, "user", "USER"), text)
        for pattern in (_IPV4, _IPV6):
            text = pattern.sub(
                lambda found: self._swap(found, 0, "IP") if _is_address(found.group()) else found.group(), text
            )
        if self._known:
            text = self._known.sub(lambda found: self._swap(found, 0, self._names[found.group()]), text)
        return text

    def _swap(self, found: re.Match[str], group: str | int, mask: str) -> str:
        if found[group] != mask:
            self.replaced.add(found[group])
        start, end = (edge - found.start() for edge in found.span(group))
        return found.group()[:start] + mask + found.group()[end:]


def _is_address(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified)
