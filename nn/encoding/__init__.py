"""The batch, which holds positions as a network takes them, and what encodings share."""
