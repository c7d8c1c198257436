"""Data files on disk: sets of them, reading and writing, side files, and damage."""
