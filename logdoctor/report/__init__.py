"""Builds the finished, redacted report that every output is made from. `finished.py` is the place to start."""
