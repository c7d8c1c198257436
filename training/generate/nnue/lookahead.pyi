from collections.abc import Sequence

from batchmate.board.game import Game
from batchmate.training.generate.nnue.network import Nnue

def look_ahead(
    network: Nnue, game: Game, depth: int, moves: Sequence[str] | None = None, margin: int = 0
) -> list[tuple[str, int]]: ...
