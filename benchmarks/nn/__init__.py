"""Benchmarks of networks and their sessions."""
