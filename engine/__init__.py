"""The engine: workers, options, limits, the clock, the book and tablebases."""
