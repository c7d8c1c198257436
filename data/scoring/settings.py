"""What a scoring run is asked to do, and how it turns scores into chances and back."""

import contextlib
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmate.common.errors import ModelError, OptionError
from batchmate.data.files.side import is_positive
from batchmate.data.scoring.slices import Slice
from batchmate.nn.network import Network

USUAL_SCALE = 200.0
LEAST_PROVEN = 31507  # From here up, a score is a tablebase win, a mate or a marker, in any unit.
LARGEST_SCORE = 30000
SUREST_Q = 1 - 1e-7  # A certain result would be an infinite score.

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Settings:
    limit: int | None = None  # positions, over all data sets
    sample: float = 1.0  # the share of positions to take
    seed: int = 0
    skip_filler: bool = False
    worst: int = 10  # disagreements to list
    scale: float = USUAL_SCALE  # the expected result is sigmoid(centipawns / scale)
    unit: float = 100.0  # of new scores, to a pawn
    blend: float = 0.0  # the old score's weight in a new one

    def __post_init__(self) -> None:
        if not (0 < self.sample <= 1 and 0 <= self.blend <= 1):
            raise OptionError("--sample and --blend are shares from 0 to 1, and a sample is not 0")
        if not (is_positive(self.scale) and is_positive(self.unit)):
            raise OptionError("--unit and --score-scale must be above 0 and below 1e30")

    def expected_results(self, scores: NDArray[Any], unit: float) -> Floats:
        """From 0 to 1, for scores with `unit` to a pawn."""
        wide = scores.astype(np.float64)
        q = np.tanh(wide * (50 / (unit * self.scale)))
        q[wide >= LEAST_PROVEN], q[wide <= -LEAST_PROVEN] = 1, -1
        expected: Floats = (1 + q) / 2
        return expected

    def scores_of(self, q: NDArray[Any], unit: float) -> Floats:
        sure = np.clip(q.astype(np.float64), -SUREST_Q, SUREST_Q)
        scores: Floats = np.arctanh(sure) * (unit * self.scale / 50)
        return scores

    def new_scores(self, piece: Slice, old_unit: float) -> NDArray[np.int16]:
        """For all of an evaluated slice. Entries that were left out change only their unit."""
        old, chosen = piece.scores.astype(np.float64), piece.rows["index"]
        new = old * (self.unit / old_unit)
        from_network = self.scores_of(piece.rows["q"], self.unit)
        new[chosen] = self.blend * new[chosen] + (1 - self.blend) * from_network
        kept = np.abs(old) >= LEAST_PROVEN
        if not self.blend:
            kept[chosen] = False
        rounded = np.rint(np.clip(new, -LARGEST_SCORE, LARGEST_SCORE))
        return np.where(kept, old, rounded).astype(np.int16)


def scale_of(network: Network) -> float:
    """The scale that the network was trained with, if it says."""
    with contextlib.suppress(ValueError):
        if is_positive(scale := float(network.metadata.get("score_scale", USUAL_SCALE))):
            return scale
    raise ModelError(f"{network.path}: bad metadata: score_scale must be a number above 0")
