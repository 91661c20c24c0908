"""Takes from a line what launchers and loggers put before its message."""

import re

from logdoctor.ingest.records import clean, plain_text

_LEVEL = r"(?:DEBUG|INFO|WARN(?:ING)?|ERROR|CRITICAL|FATAL)\b"
_TIME = r"(?:\d{2,4}[-/]\d\d(?:[-/]\d{2,4})?[ T_])?\d\d:\d\d:\d\d(?:[.,]\d+)?"
_LOGGER = re.compile(
    rf"""(?: \[[^\]]{{0,80}}?(?:\d:\d\d|{_LEVEL})[^\]]{{0,80}}\] | [IWEF]\d{{4}}[ ][^\]]{{10,100}}\]
      | {_TIME} | {_LEVEL} )
    (?: (?<=[A-Z]):[\w.]+(?=:)                         # INFO:root:
      | [ ][-|][ ]+[\w.:-]{{1,80}}(?=[ ]+[-|][ ]|[ ]+[-|]$)    # a logger's name between separators
      | [ :|-]{{0,6}} (?: \[[^\]=]{{0,80}}\] | \([\w.]+[ :]\d+\) | {_TIME} | {_LEVEL} )
    ){{0,8}}
    (?: [ ]{{0,6}}(?:[|:-]|>>)(?!-) )? [ ]?""",
    re.VERBOSE,
)
_CALLER = re.compile(r" \((?:\d+:)?\w+\.py:\d+\)$")
"""Some loggers end a line with the place that printed it."""


def message_of(raw: bytes) -> str:
    """Returns a record's message, with its own indentation."""
    text, record = plain_text(raw).expandtabs(4), clean(raw)
    if words := record.text[: record.start].split():
        prefix = re.match(r"\s*" + r"\s+".join(map(re.escape, words)) + " ?", text)
        text = text[prefix.end() :] if prefix else text
    logger = _LOGGER.match(text)
    return _CALLER.sub("", text[logger.end() :]) if logger else text
