"""A reviewed game, whose moves are marked by the winning chances that they gave away.

A side's chances are its expected score: wins plus half of the draws.
"""

from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import chess.pgn

from batchmate.engine.report import Variation

HALF_ACCURACY_LOSS = 0.15
LINE_PLIES = 10  # of a line that is shown, unless it mates


class Mark(NamedTuple):
    name: str
    plural: str
    symbol: str
    nag: int
    least_loss: float


MARKS = (
    Mark("inaccuracy", "inaccuracies", "?!", chess.pgn.NAG_DUBIOUS_MOVE, 0.05),
    Mark("mistake", "mistakes", "?", chess.pgn.NAG_MISTAKE, 0.10),
    Mark("blunder", "blunders", "??", chess.pgn.NAG_BLUNDER, 0.15),
)


class Favourite(NamedTuple):
    line: Variation
    share: float  # of the visits


@dataclass
class ReviewStep:
    """A position, seen by the side to move, and the move that was played in it."""

    white_to_move: bool
    value: Variation
    favourites: list[Favourite]
    loss: float | None = None  # None where there was no move, or no choice

    @property
    def mark(self) -> Mark | None:
        return next((mark for mark in MARKS[::-1] if (self.loss or 0) >= mark.least_loss), None)


@dataclass(frozen=True)
class Review:
    number: int
    pgn: chess.pgn.Game
    steps: list[ReviewStep]  # one more than there are moves

    def figures(self) -> dict[str, object]:
        return {
            "number": self.number,
            "result": self.pgn.headers["Result"],
            "white": self.side(chess.WHITE),
            "black": self.side(chess.BLACK),
        }

    def side(self, color: chess.Color) -> dict[str, object]:
        own = [step for step in self.steps if step.white_to_move == color]
        losses = [step.loss for step in own if step.loss is not None]
        return {
            "name": self.pgn.headers["White" if color else "Black"],
            "accuracy": round(accuracy(fmean(losses)), 1) if losses else None,
            **{mark.plural: sum(step.mark == mark for step in own) for mark in MARKS},
        }


def accuracy(mean_loss: float) -> float:
    return 100 * float(0.5 ** (mean_loss / HALF_ACCURACY_LOSS))


def chances(line: Variation) -> float:
    return (line.wdl[0] + line.wdl[1] / 2) / 1000


def shown_moves(line: Variation) -> tuple[str, ...]:
    return line.pv if line.mate else line.pv[:LINE_PLIES]
