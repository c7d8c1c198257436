"""Ways to choose a move other than taking the search's best."""

import random
from collections.abc import Sequence

from batchmate.board.game import Game
from batchmate.search.results import RootMove


def sample_line(lines: Sequence[RootMove], temperature: float, rng: random.Random) -> RootMove:
    """Draw from `lines`, best first, by visits. Never passes a mate by, or walks into one."""
    if not temperature or lines[0].mate:
        return lines[0]
    safe = [line for line in lines if not line.mate]
    weights = [line.visits if lines[0].visits else line.prior for line in safe]
    top = max(weights)
    return rng.choices(safe, [(weight / top) ** (1 / temperature) for weight in weights])[0]


def emergency_line(game: Game, moves: Sequence[str]) -> RootMove:
    """For when no evaluation has come: mate if possible, else win the most material."""
    if (mate := game.mating_move()) and mate in moves:
        return RootMove((mate,), q=1.0, draw=0.0, mate=1)
    return RootMove((max(moves, key=game.exchange_value),))


def dirichlet_noise(count: int, alpha: float, rng: random.Random) -> list[float]:
    weights = [rng.gammavariate(alpha, 1) for _ in range(count)]
    total = sum(weights)
    return [weight / total if total else 1 / count for weight in weights]
