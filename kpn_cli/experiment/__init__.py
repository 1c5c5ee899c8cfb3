"""Plan the grid, run it, store it."""
