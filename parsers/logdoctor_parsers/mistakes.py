"""The catalogue of known errors. Its entries are data, in known_errors/, and docs/errors.md lists them."""

from pathlib import Path

from logdoctor.plugin import Parser

PARSER = Parser(
    name="mistakes",
    title="Known errors",
    shows="what an error means and what fixes it",
    error_folder=Path(__file__).with_name("known_errors"),
)
