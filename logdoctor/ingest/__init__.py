"""From paths, pipes and URLs to clean records of text."""
