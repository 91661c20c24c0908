"""Styled lines for a terminal. Text is never parsed as markup, and control characters never get through."""

import contextlib
import os
import re
import shutil
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from rich.text import Text

Styled = list[tuple[str, str]]
"""One line, as pieces of text with their rich style."""

VERDICT_STYLES = {"failed": "bold red", "degraded": "bold yellow", "healthy": "bold green", "unknown": "bold"}

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ASCII = str.maketrans(dict(zip("│·–▁▂▃▄▅▆▇█▲×▏▎▍▌▋▊▉━", "|--_.-~=+*#^x#######=", strict=True)) | {"…": "..."})
_WIDEST = 100


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: " " if found.group().isspace() else "?", text)


def width_of(stream: TextIO) -> int:
    return max(min(shutil.get_terminal_size().columns, _WIDEST), 40) if stream.isatty() else 80


def cut(text: str, width: int) -> str:
    return text if len(text) <= width else text[: max(width - 1, 0)] + "…"


def wrapped(text: str, width: int, lead: str = "", style: str = "", lead_style: str = "") -> Iterator[Styled]:
    """Paths and options stay in one piece, so that they can be copied."""
    lines = textwrap.wrap(text, max(width - len(lead), 20), break_long_words=False, break_on_hyphens=False)
    for index, line in enumerate(lines):
        yield [(" " * len(lead) if index else lead, lead_style), (line, style)]


def columns(rows: Sequence[Sequence[str]], width: int, indent: str = "") -> Iterator[Styled]:
    """The first row is the heading, and the last column wraps."""
    widths = [max(len(row[index]) for row in rows) + 2 for index in range(len(rows[0]) - 1)]
    for number, row in enumerate(rows):
        lead = indent + "".join(cell.ljust(size) for cell, size in zip(row, widths, strict=False))
        style = "" if number else "bold"
        yield from list(wrapped(row[-1], width, lead, style, style)) or [[(lead.rstrip(), style)]]


def _encodable(text: str, stream: TextIO) -> str:
    encoding = stream.encoding or "utf-8"
    text = printable(text)
    return (
        text
        if encoding.lower().startswith("utf")
        else text.translate(_ASCII).encode(encoding, "replace").decode(encoding)
    )


def as_rich_text(lines: Iterable[Styled], stream: TextIO) -> "Text":
    from rich.text import Text

    return Text("\n").join(
        Text.assemble(*((_encodable(text, stream), style) for text, style in line)) for line in lines
    )


def show(lines: Iterable[Styled], stream: TextIO) -> None:
    if stream.isatty() and not os.environ.get("NO_COLOR"):
        from rich.console import Console

        Console(file=stream).print(as_rich_text(lines, stream), soft_wrap=True)
    else:
        emit("".join(_encodable("".join(text for text, _ in line).rstrip(), stream) + "\n" for line in lines), stream)


def emit(data: str | bytes, stream: TextIO) -> bool:
    """Returns False once the reader has gone, as `head` does. That is no error."""
    try:
        if isinstance(data, str):
            stream.write(data)
        else:
            stream.flush()
            stream.buffer.write(data)
        stream.flush()
    except BrokenPipeError:
        with contextlib.suppress(OSError, ValueError):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return False
    return True
