"""Takes console text out of what wraps it: Docker's JSON lines and Jupyter notebooks."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from logdoctor.errors import InputError
from logdoctor.ingest import limits
from logdoctor.ingest.streams import Chunks

_DOCKER = re.compile(rb'(?:\xef\xbb\xbf)?\{"log": ?"')
_NOTEBOOK = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:cells|nbformat|metadata)"\s*:')
_JSON_SYNTAX = re.compile(r'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])')


def is_docker(head: bytes) -> bool:
    return bool(_DOCKER.match(head)) and b'"stream"' in head


def is_notebook(head: bytes) -> bool:
    return bool(_NOTEBOOK.match(head)) and (b'"cell_type"' in head or b'"nbformat"' in head)


def docker_text(chunks: Chunks) -> Chunks:
    """One line out for each line in, so that line numbers still point into the file."""
    pending, unended = b"", ""
    for chunk in chunks:
        *lines, pending = (pending + chunk).split(b"\n")
        if len(pending) > limits.RECORD_BYTES:
            lines, pending = [*lines, pending], b""
        texts = []
        for line in lines:
            text = unended + _docker_entry(line)
            # Docker splits long lines, and only the last piece has the newline.
            is_whole = text.endswith(("\n", "\r")) or len(text) > limits.RECORD_BYTES
            unended = "" if is_whole else text
            texts.append(text.removesuffix("\n").replace("\n", "\r") + "\n" if is_whole else "\n")
        yield "".join(texts).encode(errors="replace")
    yield (unended + (_docker_entry(pending) if pending.endswith(b"}") else "")).encode(errors="replace")


def _docker_entry(line: bytes) -> str:
    try:
        return str(json.loads(line)["log"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return line.decode(errors="replace") + "\n"


def load_json(text: str, name: str) -> Any:
    depth = 0
    for token in _JSON_SYNTAX.finditer(text) if text.count("[") + text.count("{") > limits.JSON_DEPTH else ():
        depth += bool(token[1]) - bool(token[2])
        if depth > limits.JSON_DEPTH:
            raise InputError(f"{name}: JSON nested more than {limits.JSON_DEPTH} deep")
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{name}: damaged JSON ({error})") from None


def notebook_text(data: bytes, name: str) -> bytes:
    """What the cells printed, without their source."""
    notebook = load_json(data.decode("utf-8-sig", "replace"), name)
    try:
        pieces = [piece for cell in notebook["cells"] for piece in (*_cell_text(cell), "\n")]
    except (KeyError, TypeError, AttributeError):
        raise InputError(f"{name}: not a notebook of format 4") from None
    text = re.sub(r"\n{3,}", "\n\n", "".join(pieces))
    if not text.strip():
        raise InputError(f"{name}: the notebook was saved without outputs")
    return text.encode(errors="replace")


def _cell_text(cell: dict[str, Any]) -> Iterator[str]:
    for output in cell.get("outputs", ()):
        page = "".join(output.get("data", {}).get("text/html", ""))
        if "traceback" in output:
            yield "\n" + "\n".join(output["traceback"]) + "\n"
        elif "<table" in page:
            yield "\n" + _table_text(page)
        elif "text" in output:
            yield "".join(output["text"])
        else:
            yield "".join(output.get("data", {}).get("text/plain", "")) + "\n"


def _table_text(page: str) -> str:
    rows = (re.findall(r"<t[dh][^<>]*>([^<]*)", row) for row in page.split("<tr")[1:])
    return "".join("\t".join(html.unescape(cell).strip() for cell in cells) + "\n" for cells in rows)
