"""The charts of a run: `build` decides what they show, `draw` how, and `svg` fits them into a page."""
