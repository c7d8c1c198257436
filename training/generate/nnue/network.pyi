from typing import Any

from batchmate.board.game import Game

class Nnue:
    def __init__(self, weights: Any) -> None: ...
    def score(self, game: Game) -> int: ...
