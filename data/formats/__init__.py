"""The other formats of training data: `.plain`, Stockfish's `.bin`, and PGN with scores."""
