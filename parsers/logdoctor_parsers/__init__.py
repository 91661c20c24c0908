"""The built-in parsers, one module per program that prints. They are loaded through entry points, like plugins."""
