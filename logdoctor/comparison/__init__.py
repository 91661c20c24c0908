"""Compares a good run with a bad one: their settings, their curves and what they print."""
