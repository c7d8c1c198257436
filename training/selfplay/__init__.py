"""Games of a network against itself, many at once, as training data."""
