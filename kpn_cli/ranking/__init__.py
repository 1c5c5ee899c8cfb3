"""From scores to lists: exclusions, the popularity discount and the top n."""
