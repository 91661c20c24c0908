"""Flattens bracketed dumps: JSON, Python's dicts and lists, `dict(...)`, `Namespace(...)`, `TrainingArguments(...)`.

Nothing is evaluated. Neither `json` nor `ast` will do, since such dumps hold bare paths and `<Enum.VALUE: 1>`.
"""

import re
from collections.abc import Iterator

_TOKEN = re.compile(r"""(?<!\w)(?:"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')|<[^<>\n]{1,200}>|[][(){},]""")
_GROUP = re.compile(r"(?P<call>[\w.]*)(?P<opening>[\[({])(?P<inside>.*)[\])}]", re.DOTALL)
_ENTRY = re.compile(r"""(?:["'](?P<key>[^"'=\n]{1,80})["']\s*:|(?P<word>[\w.]{1,80})\s*=)\s*(?P<value>.*)""", re.DOTALL)
_KIND = re.compile(r"""dict\(\s*type=["'](\w+)""")
_OPENING, _CLOSING = ("(", "[", "{"), (")", "]", "}")
_DEEPEST = 12


def open_brackets(text: str) -> int:
    """Returns how many more brackets the text opens than it closes, outside strings."""
    tokens = _TOKEN.findall(text)
    return sum(token in _OPENING for token in tokens) - sum(token in _CLOSING for token in tokens)


def flatten(name: str, value: str, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Yields the dotted name and the text of each plain value. A list of plain values is one value."""
    group = _GROUP.fullmatch(value.strip()) if depth < _DEEPEST else None
    items = _items(group["inside"]) if group else []
    entries = [entry for item in items if (entry := _ENTRY.fullmatch(item))]
    if entries:
        for entry in entries:
            key = entry["key"] or entry["word"]
            yield from flatten(f"{name}.{key}" if name else key, entry["value"], depth + 1)
    elif name and any(item.startswith(("{", "dict(")) for item in items):
        for label, item in zip(_labels(items), items, strict=True):
            yield from flatten(f"{name}[{label}]", item, depth + 1)
    elif name:
        yield name, _plain(value)


def _items(inside: str) -> list[str]:
    """Returns the pieces between the commas that no bracket or string encloses."""
    items, depth, start = [], 0, 0
    for token in _TOKEN.finditer(inside):
        if token.group() in _OPENING:
            depth += 1
        elif token.group() in _CLOSING:
            depth -= 1
        elif token.group() == "," and not depth:
            items.append(inside[start : token.start()].strip())
            start = token.end()
    return [*items, inside[start:].strip()]


def _labels(items: list[str]) -> list[str]:
    """Returns each item's type where that is unique, or else its index, so that a new item renames no other."""
    kinds = [found[1] if (found := _KIND.match(item)) else "" for item in items]
    return [kind if kind and kinds.count(kind) == 1 else str(index) for index, kind in enumerate(kinds)]


def _plain(value: str) -> str:
    """Returns a value on one line, without its quotes."""
    text = re.sub(r"(?<=[\[({]) |,? (?=[\])}])", "", " ".join(value.split()))
    return text[1:-1] if _TOKEN.fullmatch(text) and text.startswith(("'", '"')) else text
