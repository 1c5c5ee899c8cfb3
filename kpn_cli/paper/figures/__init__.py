"""The paper's Figures 1-8 for any run, k-PN's frontier, and our cells against the published."""
