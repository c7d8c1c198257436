"""Benchmarks of the board, the search and the whole engine."""
