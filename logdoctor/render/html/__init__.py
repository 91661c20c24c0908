"""The HTML pages: the post-mortem of one run, and the index of a sweep."""
