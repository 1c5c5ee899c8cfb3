"""Lists in, numbers out."""
