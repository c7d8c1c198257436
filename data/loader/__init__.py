"""From data sets to batches: mixing, filtering and shuffling."""
