"""Weaker play on request: fewer nodes, and a move drawn by its visits. Importing it is cheap."""

import itertools
from typing import NamedTuple


class Handicap(NamedTuple):
    nodes: int
    temperature: float


# Where the built-in network is level with Stockfish at the same `UCI_Elo` (docs/performance.md).
LEVELS = {
    1350: Handicap(38, 0.62),
    1500: Handicap(64, 0.54),
    1800: Handicap(220, 0.42),
    2100: Handicap(3500, 0.1),
    2400: Handicap(120_000, 0),
}
LOWEST_ELO, HIGHEST_ELO = min(LEVELS), max(LEVELS)


def handicap_for(elo: int) -> Handicap:
    """Between two levels, each Elo multiplies the nodes by the same factor."""
    low, high = next(pair for pair in itertools.pairwise(LEVELS) if elo <= pair[1])
    weaker, stronger, share = LEVELS[low], LEVELS[high], (elo - low) / (high - low)
    return Handicap(
        round(weaker.nodes * (stronger.nodes / weaker.nodes) ** share),
        weaker.temperature + share * (stronger.temperature - weaker.temperature),
    )
