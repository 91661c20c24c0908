"""Gives the scanner the result of matching every record by itself, only faster. Nothing else may import it.

A record's *shape* is its bytes with every digit made 0. Even a long log has few shapes, so `shapes` matches each once,
`plans` notes where its numbers stand, and `decimals` converts those of all its records at once.
"""
