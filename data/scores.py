"""Between the scores that data holds, with their units and mates, and a network's values."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmate.data.binpack.chunks import MATE_SCORE
from batchmate.data.formats.pgn_scores import CENTIPAWNS, HIGHEST_SCORE, LONGEST_MATE
from batchmate.nn.score_curve import ScoreCurve


def values_of(
    scores: NDArray[Any], units: NDArray[Any] | float, curve: ScoreCurve
) -> NDArray[np.float32]:
    """The q that a network with that curve learns from each. `units` are a pawn's worth."""
    size = np.abs(scores.astype(np.float32))
    plies = np.maximum(MATE_SCORE - size, 0)
    centipawns = np.where(size > HIGHEST_SCORE, np.inf, size * CENTIPAWNS / units)
    values = np.where(plies <= LONGEST_MATE, curve.mate_value(plies), curve.value(centipawns))
    signed: NDArray[np.float32] = np.copysign(values, scores).astype(np.float32)
    return signed


def score_for(q: float, mate: int, curve: ScoreCurve) -> int:
    """A search's value in centipawns. `mate` is in plies, and negative for the side that loses."""
    if mate:
        return int(math.copysign(MATE_SCORE - min(abs(mate), LONGEST_MATE), mate))
    return round(min(max(float(curve.centipawns(q)), -HIGHEST_SCORE), HIGHEST_SCORE))
