"""Matches between two engines: the referee, the journal, Elo and SPRT."""
