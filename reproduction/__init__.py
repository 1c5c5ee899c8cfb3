"""Regenerates docs/reproduction.md and results/reference/."""
