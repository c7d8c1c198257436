"""Between the scores in data and the expected scores that a model learns."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmate.data.binpack.chunks import MATE_SCORE
from batchmate.data.formats.pgn_scores import HIGHEST_SCORE, LONGEST_MATE

# Log-odds up to KNEE are taken as they are. Past it they grow only as a logarithm, so that a queen
# up still leaves room below certainty, and a search can tell won from more won.
KNEE = 1.5
BEND = 0.7
LARGEST_ODDS = 25.0  # before the bend
MATE_BONUS = 2.0  # after it; shrinks with the mate's length


def expected_scores(scores: NDArray[Any], units: NDArray[Any], scale: float) -> NDArray[np.float32]:
    """From 0 to 1. `units` are a pawn's worth in each score, and `scale` is in centipawns."""
    size = np.abs(scores.astype(np.float32))
    plies = np.maximum(MATE_SCORE - size, 0)
    mate = plies <= LONGEST_MATE
    odds = np.where(mate, LARGEST_ODDS, np.minimum(size * (100 / scale) / units, LARGEST_ODDS))
    odds = np.minimum(odds, KNEE) + BEND * np.log1p(np.maximum(odds - KNEE, 0) / BEND)
    odds += mate * MATE_BONUS / (1 + plies / 4)
    expected: NDArray[np.float32] = (1 / (1 + np.exp(-np.sign(scores) * odds))).astype(np.float32)
    return expected


def score_for(q: float, mate: int, scale: float) -> int:
    """The centipawns that `expected_scores` turns back into a search's value.

    Without undoing the bend, each round of self-play and training would shrink won positions'
    values once more. `mate` is in plies, and negative for the side that is mated.
    """
    if mate:
        return int(math.copysign(MATE_SCORE - min(abs(mate), LONGEST_MATE), mate))
    odds = 2 * math.atanh(min(abs(q), 1 - 1e-9))
    odds = min(odds, KNEE) + BEND * math.expm1(max(odds - KNEE, 0) / BEND)
    size = min(min(odds, LARGEST_ODDS) * scale, HIGHEST_SCORE)
    return round(math.copysign(size, q))
