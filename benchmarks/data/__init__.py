"""Benchmarks of reading, writing and scoring data."""
