"""The chances of a win, a draw and a loss that go with a search's score, fitted on real games.

A network that learnt from scores has a value that is soft on purpose, and its share of draws says
little about strong play. So its file may state a model like this one, for the engine's reports.
"""

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from batchmate.common.errors import ModelError
from batchmate.nn.score_curve import Floats

WDL_MODEL_KEY = "wdl_model"  # in a network's metadata
PIECE_VALUES = {"p": 1, "n": 3, "b": 3, "r": 5, "q": 9}
KNOTS = (0, 26, 52, 78)  # of the material on the board, from none to all


class WdlModel(NamedTuple):
    """The chance of a win is logistic in the score, and that of a loss is its mirror image.

    The middle is the score that wins half of the time, and the spread is how much more multiplies
    the odds by e. Both are in centipawns, and go in straight lines between their values at KNOTS.
    """

    middles: Sequence[float]
    spreads: Sequence[float]

    def chances(self, centipawns: ArrayLike, material: ArrayLike) -> Floats:
        """The first axis is win, draw and loss."""
        middle, spread = (np.interp(np.asarray(material), KNOTS, values) for values in self)
        win, loss = (
            (1 + np.tanh((np.multiply(sign, centipawns) - middle) / spread / 2)) / 2
            for sign in (1, -1)
        )
        return np.array([win, 1 - win - loss, loss])

    def __str__(self) -> str:
        return " ".join(f"{number:.0f}" for number in (*self.middles, *self.spreads))


def material_of(fen: str) -> tuple[int, int]:
    """The mover's and the opponent's, in pawns."""
    board, mover, *_ = fen.split()
    white, black = (
        sum(board.count(spell(piece)) * value for piece, value in PIECE_VALUES.items())
        for spell in (str.upper, str.lower)
    )
    return (white, black) if mover == "w" else (black, white)


def stated_wdl_model(metadata: Mapping[str, str]) -> WdlModel | None:
    if WDL_MODEL_KEY not in metadata:
        return None
    with contextlib.suppress(ValueError):
        numbers = [float(text) for text in metadata[WDL_MODEL_KEY].split()]
        if len(numbers) == 2 * len(KNOTS) and all(1 <= number < math.inf for number in numbers):
            return WdlModel(numbers[: len(KNOTS)], numbers[len(KNOTS) :])
    raise ModelError(f"bad metadata: {WDL_MODEL_KEY} must be eight numbers of 1 or more")
