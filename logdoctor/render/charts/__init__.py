"""Draws the charts that a report holds, as a picture or as SVG for a page."""
