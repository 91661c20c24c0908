"""The parser API, and the scanner that runs all parsers over the records."""
