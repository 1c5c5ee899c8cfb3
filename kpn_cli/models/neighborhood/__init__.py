"""Similarity, sampling and scoring: arrays in, arrays out, no I/O."""
