"""Analysing files with the engine: test suites, and reports on games."""
