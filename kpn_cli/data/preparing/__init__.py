"""Stage 4: from rows to a dataset, with one rating for each user and item."""
