"""Masks credentials, and for what is handed to others also user names, host names and addresses.

Every repeat in these patterns is bounded, or is tried only once per word, so the time is linear in the text. The
patterns are strings, which `re` compiles when they are first used.
"""

import ipaddress
import re
from collections.abc import Callable, Iterable

MASK = "…"
"""The same mark as for a cut, so that a quote is still a piece of its line."""

_QUOTE = r"\\?['\"]"
_ASSIGNED = rf"(?:{_QUOTE}\]?)?[ \t]{{0,40}}(?:[=:]|\.{{3,100}} )[ \t]{{0,40}}"
_VALUE = r"(?:\\?'(?P<single>[^'\\\n]{1,400})\\?'|\\?\"(?P<double>[^\"\\\n]{1,400})\\?\"|\\?['\"]?(?P<bare>[^\s'\"]+))"
_TOKENS = (
    r"(?:hf|gh[pousr])_(?:[A-Za-z0-9]{20,}|[A-Za-z0-9]{6,}(?=…))|(?:api_org|github_pat)_\w{20,}|glpat-[\w-]{16,}"
    r"|(?:AKIA|ASIA)(?:[A-Z0-9]{16}|[A-Z0-9]{4,15}(?=…))|sk-[\w-]{20,}|xox[abprs]-[\w-]{10,}|wandb_v\d_[\w-]{20,}"
    r"|AIza[\w-]{30,}|(?<![_-])eyJ[\w-]{10,}+\.[\w-]{10,}+\.[\w-]*"
)
_CREDENTIALS = (
    r"://(?P<login>[^\s/@:]{0,200}:(?!\d{1,5}[/…])(?:[^\s/]{1,400}|[^\s@]{1,100})|[\w.%-]{16,400})(?=@[\w.\[-]|…)",
    r"(?i)[?&;](?:x-(?:amz|goog)-[\w-]{1,40}|sig|signature|awsaccesskeyid|googleaccessid|key-pair-id|policy"
    r"|\w{0,40}(?:token|key))=(?P<parameter>[^\s&'\"<>]+)",
    r"hooks\.slack\.com/services/(?P<slack>[\w/]+)|discord(?:app)?\.com/api/webhooks/(?P<discord>[\w/-]+)",
    rf"(?<![A-Za-z0-9])(?P<token>{_TOKENS})",
    r"(?i)\b(?:bearer|authorization['\"]?: ['\"]?(?:basic|token)|wandb login(?: --\w{1,20}){0,4}) "
    r"(?P<header>(?!-)[\w.~+/=-]{12,})",
    r"(?i)(?:wandb|api key)\b(?:(?!commit|sha|git)[^\n]){0,60}?(?<![\w/-])(?P<wandb>(?:local-)?[0-9a-f]{40})\b",
)
_SECRET_WORD = r"(?i:token|key(?:_id)?|secret|password|passwd)|(?<=_)(?:PASS|PWD)"
_NAMED_SECRETS = (
    rf"(?<![\w-])(?P<name>[\w-]{{0,60}}?(?:{_SECRET_WORD})){_ASSIGNED}(?![=:])",
    rf"(?<![\w-])(?P<name>--[\w-]{{0,60}}?(?:{_SECRET_WORD})) +(?![-=:])",
)
_SURELY_SECRET = (
    r"(?:^|[_-])(?:TOKEN|KEY|KEY_ID|PASS|PWD)$|(?i:(?:secret|passw(?:or)?d|(?:api|access|secret|private|account|wandb)"
    r"[_-]?key(?:_id)?|(?:^|[_-])(?:auth|access|api|hub|hf|session|bearer|github|gh|refresh)[_-]?token)$)"
)
_NO_VALUE = r"(?i)(?:none|true|false|null|nan|\*+|…|\.\.\.|<[^>]*>|\$\{?[A-Z_]+\}?)?"
_METRIC = r"-?\d{1,6}(?:\.\d+)?(?:e[-+]?\d+)?"

_USERS = (
    r"(?:/(?:homes?\d{0,2}|[Uu]sers|(?<![\w.]/)u)/(?:users/)?(?:(?:\w{1,20}/)?[a-z]/(?=\w{2,40}/))?"
    r"|(?i:\\(?:users|home|documents and settings))\\{1,4})"
    r"(?P<name>\w[\w.@-]{0,63}(?:(?: [^\W\d][\w.-]{0,30}){1,2}(?=\\)| [A-Z]\w{1,30}(?=/))?)(?<!\.)",
    r"(?:\b(?:USER(?:NAME)?|LOGNAME|SLURM_JOB_USER|UserId)['\"]?(?:=|: )['\"]?|logged in as: )"
    r"(?P<name>\w[\w.-]{0,63})(?<!\.)",
    r"//wandb\.ai/(?P<name>\w[\w.-]{0,63})/",
    r"(?<![\w.-])(?P<name>[A-Za-z][\w.-]{0,40})@[A-Za-z][\w.-]{0,100}(?::[~/]| ~| [\w-]{1,40}\]\$)",
    r"(?<![\w~])~(?P<name>[a-z][\w.-]{0,40})/",
)
_HOST = r"(?P<name>[A-Za-z0-9][\w-]{0,62}+(?:\.[A-Za-z][\w-]{0,62}+){0,6})"
_HOST_WITH_DIGIT = rf"(?=[A-Za-z][A-Za-z_.-]{{0,62}}\d){_HOST}"
_HOSTS = (
    r"(?i:(?<![a-z-])(?:host(?:_?name)?|node(?:_?name|list)?|master[_ -]addr|rdzv[_-]endpoint|running on)"
    rf"['\"]? {{0,12}}[:=] {{0,2}}['\"]?)(?:[\w.-]{{1,40}}@)?{_HOST}",
    rf"(?:\bON (?=\S{{1,200}} CANCELLED)|\bslurmstepd-|\binitialized host |--(?:master[_-]addr|host|nodelist) ){_HOST}",
    rf"(?:\b[Rr]ank \d{{1,6}} on |\b(?:[Nn]ode|[Hh]ost|[Rr]unning on|[Cc]onnect(?:ing|ed)? to) '?){_HOST_WITH_DIGIT}",
    rf"\bsrun: error: {_HOST}(?=: task)",
    rf"(?<![\w.-]){_HOST}:\d{{1,9}}(?::\d{{1,9}})? \[\d{{1,3}}\] (?:NCCL|\S{{1,60}} NCCL)",
    rf"\[{_HOST_WITH_DIGIT}\]?:\d{{4,7}}\b",
    rf"\b(?:https?|tcp|s?ftp|ssh|grpc|wss?|redis|hdfs|nfs|etcd|postgres(?:ql)?|mysql|mongodb)://(?:[^\s/@]{{1,400}}@)?{_HOST}",
    rf"(?<![\w.-])[\w.-]{{1,40}}@{_HOST}(?=:[~/]| ~| [\w-]{{1,40}}\]\$)",
    rf"tfevents\.\d{{1,12}}\.{_HOST}",
    r"[A-Z][a-z]{2}\d\d_\d\d-\d\d-\d\d_(?P<name>[A-Za-z0-9-]{1,63})",
    r"(?<![\w.-])(?P<name>ip(?:-\d{1,3}){4}(?:\.[a-z][\w-]{0,62}){0,4})",
    r"(?<![\w./-])(?P<name>(?!self\.|threading\.|torch\.|args\.)[a-z][\w-]{0,62}+(?:\.[\w-]{1,62}+){0,5}"
    r"\.(?:internal|local|lan|corp|cluster|edu))(?![\w(/-]|\.\w)",
)
_NO_PRIVATE_HOST = (
    r"(?:^|\.)(?:localhost|(?<=\.)(?:py|cpp|cc|cu|hpp|h|c)|(?:pytorch|python|tensorflow|numpy|arxiv)\.org|huggingface\.co|hf\.co"
    r"|(?:github|nvidia)\.com|(?:wandb|lightning|deepspeed)\.ai|readthedocs\.io)$"
)
_EMAIL = (
    r"(?<![\w.+-])(?!git@)(?P<name>[\w.+-]{1,64}@(?:[A-Za-z0-9][\w-]{0,62}\.){1,6}"
    r"(?!(?:png|jpg|wav|pth?|ckpt|log|txt|json)\b)[A-Za-z]{2,24})\b"
)
_ADDRESS = (
    r"(?<![A-Za-z0-9.])(?P<four>(?:\d{1,3}\.){3}\d{1,3})(?![A-Za-z0-9+]|\.\d)"
    r"|(?<![\w.])(?P<six>[23fF][0-9a-fA-F]{3}(?::[0-9a-fA-F]{0,4}){2,7})(?!\w)"
)
_BEFORE_A_VERSION = (
    r"(?i)(?:[=~><]=|(?:version|\bver|\bv|release|linux|kernel|driver|cuda|cudnn|nccl|tensorrt|torch|\b(?:nvidia|opencv|types)-[\w-]+)"
    r"[\s_'\":=(-]*|[a-z\d]-(?<!ip-)(?<!host-)(?<!node-)(?<!worker-))$"
)
_ORDINARY_WORD = (
    r"(?i)users?|root|home|data|train|main|models?|test|admin|shared|public|none|null|true|false|[gc]pu|cuda\d?|node|host"
    r"|loss|step|epoch|rank\d*|nan|inf|the|python\d?|(?:py)?torch|(?:fp|bf)\d\d|checkpoints?|logs?|runs?|[\d.e-]+"
)
_OUR_MASK = r"USER|HOST\d+|EMAIL|IP"
_NEIGHBOURHOOD = 8


class Redactor:
    """`learn` finds the names of users and hosts, so that they are also masked where nothing marks them as such.

    Call it on the log's own text.
    """

    def __init__(self, identities: bool) -> None:
        self.replaced: set[str] = set()
        self._identities = identities
        self._is_host: dict[str, bool] = {}
        self._lengths: dict[str, set[int]] = {}
        self._host_numbers: dict[str, int] = {}
        self._log_text = ""

    def learn(self, texts: Iterable[str], hosts: Iterable[str] = ()) -> None:
        """Finds the names of users and hosts in text from the log."""
        # A password must not be taken for a name.
        text = Redactor(identities=False)("\n".join(texts))
        self._log_text += f"{text}\n"
        for user in _names_in(text, _USERS):
            self._remember(user, is_host=False)
        for host in filter(_is_private_host, [*hosts, *_names_in(text, _HOSTS)]):
            self._remember(host, is_host=True)
            if not (short := host.partition(".")[0]).isalpha():
                self._remember(short, is_host=True)

    def _remember(self, name: str, is_host: bool) -> None:
        """Notes a name to mask everywhere, unless it is too short or too common."""
        first_word = re.match(r"[^\W_]+", name)
        if first_word and len(name) > 2 and not re.fullmatch(f"{_ORDINARY_WORD}|{_OUR_MASK}", name):
            self._is_host.setdefault(name.lower(), is_host)
            self._lengths.setdefault(first_word.group().lower(), set()).add(len(name))

    def __call__(self, text: str, ours: bool = False) -> str:
        """Returns the text with credentials masked, and then identities if they are to be.

        In a sentence of `ours`, a name that is an ordinary word there, such as `resume`, stays.
        """
        for pattern in _CREDENTIALS:
            text = self._replace(pattern, text, lambda found: MASK)
        for pattern in _NAMED_SECRETS:
            text = self._mask_named_secrets(pattern, text)
        if not self._identities:
            return text
        text = self._replace(_EMAIL, text, lambda found: "EMAIL")
        text = self._replace(_ADDRESS, text, lambda found: "IP" if _is_address(found) else None)
        for pattern in _USERS:
            text = self._replace(pattern, text, lambda found: "USER")
        for pattern in _HOSTS:
            text = self._replace(pattern, text, lambda found: self._marked_host(found["name"], ours))
        return self._mask_learned(text, ours) if self._is_host else text

    def _replace(self, pattern: str, text: str, mask_for: Callable[[re.Match[str]], str | None]) -> str:
        """Returns the text with the last group of each match masked, unless `mask_for` returns None."""

        def swap(found: re.Match[str]) -> str:
            start, end = found.span(found.lastgroup or 0)
            if re.fullmatch(f"{MASK}|{_OUR_MASK}", text[start:end]) or (mask := mask_for(found)) is None:
                return found.group()
            self.replaced.add(text[start:end])
            return text[found.start() : start] + mask + text[end : found.end()]

        return re.sub(pattern, swap, text)

    def _mask_named_secrets(self, pattern: str, text: str) -> str:
        """Returns the text with the values of names such as `API_KEY` masked."""
        pieces, done = [], 0
        for named in re.finditer(pattern, text):
            # Names can follow each other without a space, so look only a little ahead before reading a whole value.
            start = named.end()
            glimpse = re.compile(_VALUE).match(text, start, start + 420) if start >= done else None
            if glimpse and _is_secret(named["name"], text[slice(*_value_span(glimpse))]):
                first, last = _value_span(glimpse)
                if last == glimpse.endpos and (rest := re.compile(r"[^\s'\"]+").match(text, last)):
                    last = rest.end()
                self.replaced.add(text[first:last])
                pieces += [text[done:first], MASK]
                done = last
        return "".join(pieces) + text[done:]

    def _marked_host(self, name: str, ours: bool) -> str | None:
        """Returns the mask for what the text marks as a host, or None if it is public or an ordinary word."""
        is_word = ours and name.isalpha() and name.lower() not in self._is_host
        return self._host_mask(name) if _is_private_host(name) and not is_word else None

    def _host_mask(self, name: str) -> str:
        """Returns a host's numbered mask, since it matters whether two failures were on one machine."""
        short = name.lower().partition(".")[0]
        machine = name.lower() if short.isalpha() else short
        return f"HOST{self._host_numbers.setdefault(machine, len(self._host_numbers) + 1)}"

    def _mask_learned(self, text: str, ours: bool) -> str:
        """Returns the text with the remembered names masked."""
        pieces, done = [], 0
        for word in re.finditer(r"[^\W_]+", text):
            start = word.start()
            name = self._learned_at(text, word) if start >= done else None
            if name and not (ours and name.isalpha() and not self._is_quoted(text, start, start + len(name))):
                self.replaced.add(name)
                pieces += [text[done:start], self._host_mask(name) if self._is_host[name.lower()] else "USER"]
                done = start + len(name)
        return "".join(pieces) + text[done:]

    def _learned_at(self, text: str, word: re.Match[str]) -> str | None:
        """Returns the longest remembered name that begins at this word."""
        for length in sorted(self._lengths.get(word.group().lower(), ()), reverse=True):
            end = word.start() + length
            if text[word.start() : end].lower() in self._is_host and not text[end : end + 1].isalnum():
                return text[word.start() : end]
        return None

    def _is_quoted(self, text: str, start: int, end: int) -> bool:
        """Whether a plain word in our sentence is part of a path, is given as a host, or came from the log."""
        before = text[max(start - _NEIGHBOURHOOD, 0) : start]
        name, after = text[start:end], text[end : end + _NEIGHBOURHOOD]
        if before.endswith(("/", "\\", "@")) or after.startswith(("/", "\\", "@")):
            return True
        if self._is_host[name.lower()] and before.endswith((" on ", "host ", "node ", "(")):
            return True
        return (
            (len(before) > 2 and before + name in self._log_text)
            or (len(after) > 2 and name + after in self._log_text)
            or (before.endswith(": ") and f": {name}" in self._log_text)
        )


def _names_in(text: str, patterns: Iterable[str]) -> list[str]:
    """Returns the group `name` of every match."""
    return [found["name"] for pattern in patterns for found in re.finditer(pattern, text)]


def _value_span(value: re.Match[str]) -> tuple[int, int]:
    """Returns where a value lies. A bare one ends before the next argument, a closing bracket or a full stop."""
    start, end = value.span(value.lastgroup or 0)
    if value.lastgroup == "bare" and (rest := re.search(r"[,;&][\w-]{1,40}=|[.,;)\]}\\]{1,8}$", value["bare"])):
        end = start + rest.start()
    return start, end


def _is_secret(name: str, value: str) -> bool:
    """Returns whether a named value is a credential. `eos_token` and `LOSS_PER_TOKEN=0.5` are none."""
    if re.fullmatch(_NO_VALUE, value) or value.startswith(MASK):
        return False
    if re.search(_SURELY_SECRET, name):
        return "pass" in name.lower() or not re.fullmatch(_METRIC, value)
    is_random = re.fullmatch(r"[\w+/=-]{16,}", value) and len(re.findall(r"\d[A-Za-z]|[a-z][A-Z]", value)) > 1
    is_plain_token = name.lower().lstrip("-") == "token" and re.fullmatch(r"(?=.*\d)[A-Za-z][\w.-]{7,}", value)
    return bool(is_random or is_plain_token)


def _is_private_host(name: str) -> bool:
    """Returns whether a host name is neither an ordinary word nor a well-known site."""
    return not (re.fullmatch(f"{_ORDINARY_WORD}|{_OUR_MASK}", name) or re.search(_NO_PRIVATE_HOST, name.lower()))


def _is_address(found: re.Match[str]) -> bool:
    """Returns whether a match is an IP address, and no version number or address of this machine itself."""
    before = found.string[max(found.start() - 60, 0) : found.start()]
    if found["four"] and re.search(_BEFORE_A_VERSION, before):
        return False
    try:
        address = ipaddress.ip_address(found.group())
    except ValueError:
        return False
    return not (address.is_loopback or address.is_unspecified)
