"""Labelling positions with a teacher engine."""
