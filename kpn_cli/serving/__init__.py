"""One setting, fitted on all the ratings: lists for users and visitors, and its file."""
