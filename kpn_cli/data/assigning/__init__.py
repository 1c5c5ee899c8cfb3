"""Stage 2: which row is the header, and which column has which role."""
