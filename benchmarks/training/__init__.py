"""Benchmarks of labelling, self-play and training."""
