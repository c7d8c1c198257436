"""Weaker play on request: a short look at a few likely moves, and a blurred sense of their worth.

Importing it is cheap.
"""

import itertools
from collections.abc import Mapping
from typing import NamedTuple


class Handicap(NamedTuple):
    nodes: int
    candidates: int  # moves that get a fair look
    blur: float  # centipawns of loss that make a candidate e times less likely


# For the built-in network; benchmarks/engine/levels.py measures them.
LEVELS = {
    800: Handicap(10, 9, 510),
    1200: Handicap(21, 7, 192),
    1600: Handicap(57, 5, 77),
    2000: Handicap(220, 4, 31),
    2400: Handicap(950, 3, 16),
    2800: Handicap(10_000, 2, 5),
    3200: Handicap(200_000, 1, 0),
}
LOWEST_ELO, HIGHEST_ELO = min(LEVELS), max(LEVELS)

# In pawns. A person who is this far ahead of so little knows a method, and needs no judgement.
WON_LEAD, WON_DEFENCE = 4, 3
FINISHING_NODES, MOST_FINISHING_NODES, PLIES_TO_DOUBLE = 2000, 200_000, 6


def handicap_for(elo: float, levels: Mapping[int, Handicap] = LEVELS) -> Handicap:
    """Between two levels, each Elo multiplies the nodes by the same factor."""
    low, high = next(pair for pair in itertools.pairwise(levels) if elo <= pair[1])
    weaker, stronger, share = levels[low], levels[high], (elo - low) / (high - low)
    return Handicap(
        round(weaker.nodes * (stronger.nodes / weaker.nodes) ** share),
        round(weaker.candidates + share * (stronger.candidates - weaker.candidates)),
        weaker.blur + share * (stronger.blur - weaker.blur),
    )


def finishing_nodes(own: int, other: int, rule50: int) -> int:
    """0 unless the material is simply won. The longer that nothing comes of it, the more."""
    if other > WON_DEFENCE or own - other < WON_LEAD:
        return 0
    doublings = min(rule50, 100) / PLIES_TO_DOUBLE
    return min(round(FINISHING_NODES * 2**doublings), MOST_FINISHING_NODES)
