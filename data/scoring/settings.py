"""What a scoring run is asked to do, and the scores that it writes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmate.common.errors import OptionError
from batchmate.data.files.side import is_positive
from batchmate.data.formats.pgn_scores import CENTIPAWNS, HIGHEST_SCORE
from batchmate.data.scoring.slices import Slice
from batchmate.nn.score_curve import Floats, ScoreCurve

LARGEST_SCORE = 30000


@dataclass(frozen=True)
class ScoringSettings:
    curve: ScoreCurve
    limit: int | None = None  # positions, over all data sets
    sample: float = 1.0  # the share of positions to take
    seed: int = 0
    skip_filler: bool = False
    worst: int = 10  # disagreements to list
    unit: float = 100.0  # of new scores, to a pawn
    blend: float = 0.0  # the old score's weight in a new one

    def __post_init__(self) -> None:
        if not (0 < self.sample <= 1 and 0 <= self.blend <= 1):
            raise OptionError("--sample and --blend are shares from 0 to 1, and a sample is not 0")
        if not is_positive(self.unit):
            raise OptionError("--unit must be above 0 and below 1e30")

    def scores_of(self, q: NDArray[Any], unit: float) -> Floats:
        return self.curve.centipawns(q) * (unit / CENTIPAWNS)

    def new_scores(self, piece: Slice, old_unit: float) -> NDArray[np.int16]:
        """For all of an evaluated slice. Entries that were left out change only their unit."""
        old, chosen = piece.scores.astype(np.float64), piece.rows["index"]
        new = old * (self.unit / old_unit)
        from_network = self.scores_of(piece.rows["q"], self.unit)
        new[chosen] = self.blend * new[chosen] + (1 - self.blend) * from_network
        kept = np.abs(old) > HIGHEST_SCORE
        if not self.blend:
            kept[chosen] = False
        rounded = np.rint(np.clip(new, -LARGEST_SCORE, LARGEST_SCORE))
        return np.where(kept, old, rounded).astype(np.int16)
