"""What a scoring run is asked to do, and the scores that it writes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmate.common.errors import OptionError
from batchmate.data.binpack.chunks import MATE_SCORE
from batchmate.data.files.side import is_positive
from batchmate.data.formats.pgn_scores import CENTIPAWNS, HIGHEST_SCORE, LONGEST_MATE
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
    nodes: int | None = None  # of the search that the scorer gives each position, if it does

    def __post_init__(self) -> None:
        if not (0 < self.sample <= 1 and 0 <= self.blend <= 1):
            raise OptionError("--sample and --blend are shares from 0 to 1, and a sample is not 0")
        if not is_positive(self.unit):
            raise OptionError("--unit must be above 0 and below 1e30")

    @property
    def label_type(self) -> np.dtype[Any]:
        """What is new of an entry, as a job stores it. A move of 0 keeps the entry's own."""
        return np.dtype([("score", "<i2"), ("move", "<u2")] if self.nodes else [("score", "<i2")])

    def scores_of(self, rows: NDArray[Any], unit: float) -> Floats:
        mates = rows["mate"]
        mate_scores = np.copysign(MATE_SCORE - np.minimum(np.abs(mates), LONGEST_MATE), mates)
        return np.where(mates, mate_scores, self.curve.centipawns(rows["q"]) * (unit / CENTIPAWNS))

    def new_labels(self, piece: Slice, old_unit: float) -> NDArray[Any]:
        """For all of an evaluated slice. Entries that were left out change only their unit."""
        old, chosen = piece.scores.astype(np.float64), piece.rows["index"]
        new = old * (self.unit / old_unit)
        found = self.scores_of(piece.rows, self.unit)
        new[chosen] = self.blend * new[chosen] + (1 - self.blend) * found
        kept = np.abs(old) > HIGHEST_SCORE
        if not self.blend:
            kept[chosen] = False
        rounded = np.rint(np.clip(new, -LARGEST_SCORE, LARGEST_SCORE))
        if self.blend < 1:  # A proof cannot be blended.
            proven = piece.rows["mate"] != 0
            rounded[chosen[proven]] = found[proven]
        labels = np.zeros(len(old), self.label_type)
        labels["score"] = np.where(kept, old, rounded)
        if self.nodes:  # An old mate score keeps the move that leads to it.
            labels["move"][chosen] = np.where(kept[chosen], 0, piece.rows["best_move"])
        return labels
