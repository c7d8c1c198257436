"""Tree models: a value from readable features, and a prior from exchanges."""
