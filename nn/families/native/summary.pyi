PER_SIDE: int
