"""Decides what the charts of a run show. `render.charts` draws them."""
