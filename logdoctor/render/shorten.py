"""Cuts text to a width."""


def shorten(text: str, width: int) -> str:
    """Returns the start of the text, with a mark if it was cut."""
    return text if len(text) <= width else text[: max(width - 1, 0)] + "…"


def shorten_path(path: str, width: int) -> str:
    """Returns the end of the path, with a mark if it was cut."""
    return path if len(path) <= width else f"…{path[1 - width :]}"
