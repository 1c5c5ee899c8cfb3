"""k-NN and k-PN: similarity, weights, selection (Algorithms 1 and 2) and scores (Equation 1)."""
