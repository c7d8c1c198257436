"""Driving another engine over UCI."""
