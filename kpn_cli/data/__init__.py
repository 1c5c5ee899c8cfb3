"""Ratings pass four stages, each once: `opening`, `assigning`, `parsing` and `preparing`."""
