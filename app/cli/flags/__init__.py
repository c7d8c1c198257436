"""Groups of flags, for commands that have too many to list in one function."""
