"""Generations of self-play, training and a match."""
