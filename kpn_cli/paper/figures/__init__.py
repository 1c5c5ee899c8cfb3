"""The paper's Figures 1-8 for any run, and our cells against the published ones."""
