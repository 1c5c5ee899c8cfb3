"""Speed and memory, beside the peers. `make bench` runs them; docs/performance.md has results."""
