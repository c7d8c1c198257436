"""A Stockfish network file as a teacher, with no engine between it and the labels."""
