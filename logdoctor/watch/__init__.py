"""Follows a run while it trains."""
