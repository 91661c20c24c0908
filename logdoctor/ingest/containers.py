"""Takes console text out of what wraps it: Docker's JSON lines and Jupyter notebooks."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

from logdoctor.errors import InputError
from logdoctor.ingest import limits
from logdoctor.ingest.streams import Step

_DOCKER = re.compile(rb'(?:\xef\xbb\xbf)?\{"log": ?"')
_NOTEBOOK = re.compile(rb'(?:\xef\xbb\xbf)?\s*\{\s*"(?:cells|nbformat|metadata)"\s*:')
_JSON_SYNTAX = re.compile(r'"(?:[^"\\]++|\\.)*+"|([\[{])|([\]}])')


def is_docker(head: bytes) -> bool:
    return bool(_DOCKER.match(head)) and b'"stream"' in head


def docker_output(head: bytes, name: str, notes: list[str]) -> Step | None:
    """Returns the step that unwraps Docker's JSON lines, if this is such a file."""
    return _DockerLines().unwrap if is_docker(head) else None


class _DockerLines:
    """Gives one line out for each line in, so that line numbers still point into the file."""

    def __init__(self) -> None:
        self._unended_entry, self._unended_text = b"", ""

    def unwrap(self, data: bytes, is_last: bool) -> bytes:
        *entries, rest = (self._unended_entry + data).split(b"\n")
        if len(rest) > limits.RECORD_BYTES or (is_last and rest.endswith(b"}")):
            entries, rest = [*entries, rest], b""
        self._unended_entry = rest
        lines = [self._line_of(entry) for entry in entries]
        return ("".join(lines) + (self._unended_text if is_last else "")).encode(errors="replace")

    def _line_of(self, entry: bytes) -> str:
        try:
            text = self._unended_text + str(json.loads(entry)["log"])
        except (ValueError, KeyError, TypeError, RecursionError):
            text = self._unended_text + entry.decode(errors="replace") + "\n"
        # Docker splits long lines, and only the last piece has the newline.
        is_whole = text.endswith(("\n", "\r")) or len(text) > limits.RECORD_BYTES
        self._unended_text = "" if is_whole else text
        return text.removesuffix("\n").replace("\n", "\r") + "\n" if is_whole else "\n"


def notebook_outputs(head: bytes, name: str, notes: list[str]) -> Step | None:
    """Returns the step that gives what a notebook's cells printed, without their source, if this is a notebook."""
    if not _NOTEBOOK.match(head) or not (b'"cell_type"' in head or b'"nbformat"' in head):
        return None
    notes.append("Line numbers count the notebook's output text.")
    document = bytearray()

    def unwrap(data: bytes, is_last: bool) -> bytes:
        document.extend(data)
        limits.check_document_size(len(document), name)
        return _notebook_text(document.decode("utf-8-sig", "replace"), name) if is_last else b""

    return unwrap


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


def _notebook_text(document: str, name: str) -> bytes:
    notebook = load_json(document, name)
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
