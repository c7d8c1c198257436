from batchmate.board.game import Game
from batchmate.data.binpack.encoder import Encoder
from batchmate.training.generate.nnue.network import Nnue

class Labeller:
    def __init__(
        self, network: Nnue, depth: int, endgame_depth: int, temperature: int, bad_moves: float
    ) -> None: ...
    def add_game(
        self, encoder: Encoder, limit: int, start: Game, to_the_end: bool, seed: int
    ) -> None: ...
