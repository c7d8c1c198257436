"""What `OpeningVariety` gives and costs, against an opponent that never varies.

python -m benchmarks.engine.variety [4 5 ...] [--games 100] [--nodes 5000]

Games cannot resolve a few Elo in any reasonable time. So wherever a move was not the search's best,
Stockfish scores the positions after both, and a game's cost is the sum of the differences.
"""

import argparse
import functools
from collections.abc import Callable

import chess
import numpy as np
from chess.engine import Limit, SimpleEngine

from batchmate import Engine
from batchmate.engine.choice.style import OPENING_PLIES
from benchmarks.peers import STOCKFISH

ELO_PER_CENTIPAWN = 1.9  # Stockfish's pawn wins half of its games: a score of 75%, or 190 Elo.


def opening(
    engine: Engine, side: chess.Color, limit: Limit, score: Callable[[str], int]
) -> tuple[str, int]:
    """The position reached, and the centipawns that `side` gave up on the way."""
    board, cost = chess.Board(), 0

    def opponents_score(move: chess.Move) -> int:
        after = board.copy(stack=False)
        after.push(move)
        return score(after.epd())

    while board.ply() < OPENING_PLIES:
        move = best = engine.analyse(board, limit)["pv"][0]
        if board.turn == side:
            move = engine.play(board, limit).move  # The kept tree has the nodes already.
        if move != best:
            cost += opponents_score(move) - opponents_score(best)
        board.push(move)
    return board.epd(), cost


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("values", nargs="*", type=int, default=[4])
    parser.add_argument("--games", type=int, default=100)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--stockfish", default=STOCKFISH, required=not STOCKFISH)
    parser.add_argument("--stockfish-nodes", type=int, default=100_000)
    given = parser.parse_args()
    judge = SimpleEngine.popen_uci(given.stockfish, timeout=None)
    with judge, Engine(options={"Hash": 32}) as engine:

        @functools.cache
        def score(epd: str) -> int:
            info = judge.analyse(chess.Board(epd), Limit(nodes=given.stockfish_nodes))
            return info["score"].relative.score(mate_score=1000)

        for value in given.values:
            games = []
            for number in range(given.games):
                engine.configure({"OpeningVariety": value, "Seed": number + 1})
                engine.new_game()
                games.append(opening(engine, number % 2 == 0, Limit(nodes=given.nodes), score))
            positions, costs = zip(*games, strict=True)
            cost, error = np.mean(costs), 1.96 * np.std(costs, ddof=1) / np.sqrt(len(costs))
            print(
                f"{value}: {len(set(positions[:100]))} positions in the first {len(games[:100])} "
                f"games; costs {cost:.1f} ± {error:.1f} centipawns, or about "
                f"{ELO_PER_CENTIPAWN * cost:.0f} ± {ELO_PER_CENTIPAWN * error:.0f} Elo",
                flush=True,
            )


if __name__ == "__main__":
    main()
