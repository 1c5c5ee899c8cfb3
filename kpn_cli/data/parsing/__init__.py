"""Stage 3: from the assigned columns to rows of ids, numbers and times."""
