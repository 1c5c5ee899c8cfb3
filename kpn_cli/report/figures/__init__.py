"""The figures. Each function draws one, or gives None where it doesn't apply."""
