"""Stockfish's binpack format: its chunks, and the codec for their entries."""
