"""What belongs to the paper: its cells, appendix tables, Figures 1-8, claims and theory."""
