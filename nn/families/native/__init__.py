"""Batchmate's own network family.

Stored networks depend on every index and number that this package computes. To add inputs, give
them rows at the end of the table, raise the format, and let `migration.py` fill those with zeros.
"""
