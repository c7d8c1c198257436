"""Batchmate's own network family.

Stored networks depend on every index and number that this package computes. To change one, add a
format version and keep the old encoding beside the new.
"""
