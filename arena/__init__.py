"""Judging play: matches, Elo and SPRT."""
