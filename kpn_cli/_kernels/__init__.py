"""Compiling and caching kernels, and the primitives that they share. No recommender logic."""
