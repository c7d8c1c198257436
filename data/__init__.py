"""Training data: the binpack codec, mixing, shuffling and scoring."""
