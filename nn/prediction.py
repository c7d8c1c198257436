"""What a network says about a position, in python-chess and NumPy terms."""

from collections.abc import Sequence
from dataclasses import dataclass

import chess
import numpy as np
from numpy.typing import NDArray

from batchmate.board.game import Game
from batchmate.nn.evaluate_games import ask
from batchmate.nn.session import Session


@dataclass(frozen=True, eq=False)
class Prediction:
    """The network's own output, with no search, for the side to move."""

    q: float  # win minus loss
    wdl: NDArray[np.float64]  # the chances of a win, a draw and a loss
    moves: tuple[chess.Move, ...]  # every legal move
    priors: NDArray[np.float32]  # one for each of `moves`
    moves_left: float | None  # in plies, if the network has that output

    @property
    def policy(self) -> dict[chess.Move, float]:
        """Each legal move's prior, likeliest first."""
        order = np.argsort(-self.priors, kind="stable")
        return {self.moves[index]: float(self.priors[index]) for index in order}


def predict(session: Session, games: Sequence[Game]) -> list[Prediction]:
    return [
        Prediction(
            q=q,
            wdl=np.clip([(1 - draw + q) / 2, draw, (1 - draw - q) / 2], 0, 1),
            moves=tuple(map(chess.Move.from_uci, moves)),
            priors=priors,
            moves_left=moves_left if moves_left >= 0 else None,
        )
        for q, draw, moves_left, moves, priors in ask(session, games)
    ]
