"""Levels, noise and shifts of a series of numbers. Nothing here knows about training."""
