from batchmate.board.game import Game
from batchmate.training.generate.nnue.file import Weights

VECTOR_LEVEL: int

class Nnue:
    def __init__(self, weights: Weights, vector_level: int = ...) -> None: ...
    def score(self, game: Game) -> int: ...
    @property
    def units_per_pawn(self) -> int: ...
