"""`batchmate.Positions`: a batch as a user's own model sees it, in play and in training alike."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

from batchmate.board.game import Game
from batchmate.nn.encoding import slots
from batchmate.nn.families.custom.encoding import MOVE_COUNT, PLANE_COUNT, FunctionBatch, fens_of

if TYPE_CHECKING:
    import chess


class Positions:
    """Its arrays are its own, and may be kept or changed.

    `planes` is (N, PLANE_COUNT, 8, 8) of uint8, seen by the mover. `moves` is (N, M): the numbers
    of each position's legal moves, which are below MOVE_COUNT, and then -1s.
    """

    PLANE_COUNT: ClassVar[int] = PLANE_COUNT
    MOVE_COUNT: ClassVar[int] = MOVE_COUNT

    def __init__(self, batch: FunctionBatch) -> None:
        self.planes, self.moves = batch.planes(), batch.moves()
        self._snapshot = batch.snapshot()

    @staticmethod
    def from_boards(boards: "Iterable[chess.Board]") -> "Positions":
        games = [Game.from_board(board.copy(stack=False)) for board in boards]
        batch = FunctionBatch(max(len(games), 1))
        for game in games:
            slots.add_game(batch, game)
        return Positions(batch)

    def __len__(self) -> int:
        return len(self.planes)

    def boards(self) -> "list[chess.Board]":
        """They have no history. Making them is slow."""
        import chess

        return [chess.Board(fen, chess960=chess960) for fen, chess960 in fens_of(*self._snapshot)]

    def legal_moves(self) -> "list[list[chess.Move]]":
        """Each position's, in the order of `moves`. Making them is slow."""
        import chess

        games = (Game(fen, chess960=chess960) for fen, chess960 in fens_of(*self._snapshot))
        return [[chess.Move.from_uci(move) for move in game.legal_moves()] for game in games]
