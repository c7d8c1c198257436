"""Labels from a `.nnue` file, made in this process."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from batchmate.board.game import Game
from batchmate.common.errors import OptionError
from batchmate.training.generate.nnue.file import read_weights
from batchmate.training.generate.nnue.labeller import Labeller
from batchmate.training.generate.nnue.lookahead import look_ahead
from batchmate.training.generate.nnue.network import Nnue
from batchmate.training.generate.teacher import Label, TeacherLimit

# It prunes little, so for more an engine is the quicker teacher.
MAX_DEPTH, MAX_ENDGAME_DEPTH = 3, 4

cached_weights = lru_cache(maxsize=1)(read_weights)  # A worker needs them again for each shard.


class NnueTeacher:
    def __init__(self, path: Path, limit: TeacherLimit) -> None:
        if not limit.depth or limit.depth > MAX_DEPTH or limit.endgame_depth > MAX_ENDGAME_DEPTH:
            raise OptionError(
                f"a .nnue file takes a --depth of {MAX_DEPTH} at most, "
                f"and an --endgame-depth of {MAX_ENDGAME_DEPTH} at most"
            )
        self.name = "NNUE"  # The job's record has the file's fingerprint.
        self._network, self._limit, self._depth = Nnue(cached_weights(path)), limit, limit.depth

    def new_game(self, *, seconds: float) -> None:
        """Its labels do not depend on earlier games."""

    def label(self, game: Game, earlier: Sequence[Label]) -> Label:
        depth = self._depth + self._limit.extra_depth(game.piece_count)
        return Label(*look_ahead(self._network, game, depth)[0])

    def pick_move(self, game: Game, moves: Sequence[str]) -> str:
        return look_ahead(self._network, game, 1, moves)[0][0]

    def labeller(self, temperature: int, bad_moves: float) -> Labeller:
        depths = self._depth, self._limit.endgame_depth
        return Labeller(self._network, *depths, temperature, bad_moves)
