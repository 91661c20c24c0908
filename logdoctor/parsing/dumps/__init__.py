"""Reads the whole configuration that a program prints at start-up. Only `compare` and `scan --best` ask for it."""
