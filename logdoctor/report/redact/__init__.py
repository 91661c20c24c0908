"""Finds what must be masked in a text. `report.audience` decides for whom, and applies it.

Every repeat in these patterns is bounded, or is tried only once per word, so the time is linear in the text. The
patterns are strings, which `re` compiles when they are first used.
"""
