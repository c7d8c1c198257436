"""Judging a network against labelled data, and rescoring the data with it."""
