"""The figures. Each function draws one from an Analysis, or gives None where it doesn't apply."""
