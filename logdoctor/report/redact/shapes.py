"""Finds the credentials that their own shape gives away: tokens, private keys, and URLs that grant access."""

import re
from collections.abc import Iterator

from logdoctor.report.redact.spans import Span
from logdoctor.report.redact.words import looks_random

# The prefixes are those that gitleaks lists for services that a training job may use, and those of model providers.
_SURE_TOKENS = r"""(?x)(?<![A-Za-z0-9])(?P<secret>
    (?:hf|api_org)_[A-Za-z]{34}(?![A-Za-z0-9])                          # Hugging Face
  | (?:gh[pousr]_|github_pat_|wandb_v\d_|do[opr]_v1_|lsv2_(?:pt|sk)_)   # GitHub, W&B, DigitalOcean, LangSmith
    \w{20,}
  | (?:gl(?:pat|ptt|rt|dt|cbt|oas|soat|agent)-|GR1348941)[\w.-]{15,}\w  # GitLab
  | (?:xox[abeoprs]|xoxe\.xox[bp]|xapp-\d)-[\w-]{10,}                   # Slack
  | (?:AKIA|ASIA|ABIA|ACCA)(?:[A-Z0-9]{16}|[A-Z0-9]{4,15}(?=…))         # AWS
  | (?:AIza|ya29\.|GOCSPX-)[\w-]{24,}                                   # Google
  | [\w~.]{3}\dQ~[\w~.-]{31,34}                                         # Azure
  | (?:sk-(?:ant|proj|svcacct|admin|or)-|pypi-AgE|hv[sb]\.|sha256~)     # Anthropic, OpenAI, PyPI, Vault, OpenShift
    [\w-]{20,}
  | (?:dapi|SK|pul-|sntryu_|rubygems_)[0-9a-f]{32,}                     # Databricks, Twilio, Pulumi, Sentry, RubyGems
  | (?:[sr]k_(?:live|test|prod)_|dckr_pat_|AGE-SECRET-KEY-)[\w-]{16,}   # Stripe, Docker, age
  | (?:ABSK|bedrock-api-key-|sntrys_|glc_|ops_eyJ)[\w+/=]{32,}          # Bedrock, Sentry, Grafana, 1Password
  | SG\.[\w-]{22}\.[\w-]{20,}                                           # SendGrid
  | (?<![_-])eyJ[\w-]{10,}+(?:\.[\w-]{10,}+\.[\w-]*|[\w=-]{30,})        # a JSON web token, and Neptune's JSON
)"""
# A folder may begin like these, so the rest must look random. A quote may have cut it short.
_LIKELY_TOKENS = r"""(?x)(?<![A-Za-z0-9])(?:
    (?:hf|api_org|gh[pousr]|npm|gsk|r8|pnu|glsa|ntn|lin_api|rpa|KGAT)_
    (?:[A-Za-z0-9]{20,}+(?:_[0-9a-f]{8}\b)?|[A-Za-z0-9]{6,}+(?=…))
  | (?:sk-|xai-|pplx-|nvapi-|HRKU-|PMAK-|xkeysib-|dp\.pt\.|tgp_v1_|LTAI|AKCp|cmVmd)[\w-]{20,}
)"""
_ACCESS = (
    r"://(?P<secret>[^\s/@:]{0,200}:(?!\d{1,5}[/…])(?:[^\s/]{1,400}|[^\s@]{1,100})|[\w.%-]{16,400})(?=@[\w.\[-]|…)",
    r"(?i)[?&;](?:x-(?:amz|goog)-[\w-]{1,40}|sig|signature|awsaccesskeyid|googleaccessid|key-pair-id|policy"
    r"|\w{0,40}(?:token|key))=(?P<secret>[^\s&'\"<>]+)",
    # The webhooks of Slack, Discord, Teams and Feishu. `requests` prints the path apart from the host.
    r"(?:hooks\.slack\.com/\w{1,20}/|/(?:services|workflows|triggers)/(?=[TE][A-Z0-9]{6,14}/)|/api/webhooks/(?=\d)"
    r"|/webhookb2/|/bot/v2/hook/)(?P<secret>[\w/@-]+)",
    # A Telegram bot.
    r"(?<!\d)(?P<secret>(?:(?<=/bot)\d{5,16}(?::|%3A)|\d{8,10}:(?=AA[\w-]{30}))[\w-]+)",
    r"(?i)\b(?:bearer|authorization['\"]?[:,] b?['\"]?(?:basic|token|api-?key)|wandb login(?: --\w{1,20}){0,4}) "
    r"(?P<secret>(?!-)[\w.~+/=-]{12,})",
    r"(?i)(?:wandb|api key)\b(?:(?!commit|sha|git)[^\n]){0,60}?(?<![\w/-])(?P<secret>(?:local-)?[0-9a-f]{40})\b",
    r"\bcurl\b[^\n]{0,200}? (?:-u|--user)[ =]['\"]?(?P<secret>[^\s:'\"]{0,100}:[^\s'\"]+)",
    r"\b(?:sshpass|docker login[^\n]{0,100}?) -p ['\"]?(?P<secret>[^\s'\"]+)",
    r"-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}----- ?(?P<secret>(?:[\w+/=\\]| (?=[\w+/=]{16}))+)",
    r"(?<![\w+/=])(?P<secret>[A-Za-z0-9+/=]{4,76}+)(?:\\{1,4}n| |\n[^\n]{0,60}?)-----END [A-Z ]{0,20}PRIVATE KEY",
)
# A report may quote a line of a private key without the line that opens it. OpenSSH wraps at 70, and others at 64.
_LINE_OF_A_KEY = r"(?:(?<=\\n)|(?<![\w+/\\.-]))(?![0-9a-f]{64})[A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?(?![\w+/.-])"


def shaped_secrets(text: str) -> Iterator[Span]:
    """Yields where the text holds a credential that needs no name to be known."""
    for pattern in (_SURE_TOKENS, *_ACCESS):
        yield from (Span(*found.span("secret")) for found in re.finditer(pattern, text))
    for pattern in (_LIKELY_TOKENS, _LINE_OF_A_KEY):
        yield from (Span(*found.span()) for found in re.finditer(pattern, text) if looks_random(found.group()))
