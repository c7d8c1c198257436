"""Cython only: see survey.pxd."""
