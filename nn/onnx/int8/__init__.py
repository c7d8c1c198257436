"""Quantizes a network to 8-bit integers, for speed on the CPU."""
