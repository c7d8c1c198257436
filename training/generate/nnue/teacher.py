"""Labels from a `.nnue` file, made in this process."""

from collections.abc import Sequence
from pathlib import Path

from batchmate.board.game import Game
from batchmate.common.errors import OptionError
from batchmate.training.generate.nnue.file import read_weights
from batchmate.training.generate.nnue.lookahead import look_ahead
from batchmate.training.generate.nnue.network import Nnue
from batchmate.training.generate.teacher import Effort, Label

# It prunes nothing, so for more an engine is the quicker teacher.
MAX_DEPTH, MAX_ENDGAME_DEPTH = 3, 4


class NnueTeacher:
    def __init__(self, path: Path, effort: Effort) -> None:
        if not effort.depth or effort.depth > MAX_DEPTH or effort.endgame_depth > MAX_ENDGAME_DEPTH:
            raise OptionError(
                f"a .nnue file takes a --depth of {MAX_DEPTH} at most, "
                f"and an --endgame-depth of {MAX_ENDGAME_DEPTH} at most"
            )
        self.name = "NNUE"  # The job's record has the file's fingerprint.
        self._network, self._effort, self._depth = Nnue(read_weights(path)), effort, effort.depth

    def new_game(self, *, seconds: float) -> None:
        """Its labels do not depend on earlier games."""

    def label(self, game: Game, earlier: Sequence[Label]) -> Label:
        depth = self._depth + self._effort.extra_depth(game.piece_count)
        return Label(*look_ahead(self._network, game, depth))

    def glance(self, game: Game, moves: Sequence[str]) -> str:
        return look_ahead(self._network, game, 1, moves)[0]
