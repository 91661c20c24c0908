"""Turns a finished report into text, Markdown, HTML or a picture."""
