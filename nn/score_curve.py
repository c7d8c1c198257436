"""The curve between a network's value q, from -1 to 1, and centipawns. Each network has one.

Training, self-play, scoring and the engine's reports all go through it, in one direction or the
other, so a score that a network learnt is the score that it gives back.
"""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from batchmate.common.errors import ModelError

SCORE_SCALE_KEY = "score_scale"  # in a network's metadata
DEFAULT_SCORE_SCALE = 200.0

BEND = 0.7
LARGEST_ODDS = 25.0  # before the bend
MATE_BONUS = 2.0  # after it; shrinks with the mate's length
SUREST_Q = 1 - 1e-9  # A certain result would have infinite odds.

LC0_CENTIPAWNS, LC0_ANGLE = 90, 1.5637541897

Floats: TypeAlias = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class LogisticCurve:
    """What `train` teaches: the log-odds of the expected score are centipawns over `scale`.

    Past `knee` they grow only as a logarithm, so that a queen up still leaves room below certainty,
    and a search can tell won from more won.
    """

    scale: float = DEFAULT_SCORE_SCALE
    knee: float = 1.5

    def value(self, centipawns: Floats) -> Floats:
        odds = self._bent(np.minimum(np.abs(centipawns) / self.scale, LARGEST_ODDS))
        return np.copysign(np.tanh(odds / 2), centipawns)

    def mate_value(self, plies: Floats) -> Floats:
        """Above that of any score, and the higher the nearer the mate."""
        return np.tanh((float(self._bent(LARGEST_ODDS)) + MATE_BONUS / (1 + plies / 4)) / 2)

    def centipawns(self, q: ArrayLike) -> Floats:
        odds = 2 * np.arctanh(np.minimum(np.abs(q, dtype=np.float64), SUREST_Q))
        odds = np.minimum(odds, self.knee) + BEND * np.expm1(np.maximum(odds - self.knee, 0) / BEND)
        centipawns: Floats = np.copysign(self.scale * np.minimum(odds, LARGEST_ODDS), q)
        return centipawns

    def _bent(self, odds: Floats | float) -> Floats:
        past_knee = np.maximum(odds - self.knee, 0)
        bent: Floats = np.minimum(odds, self.knee) + BEND * np.log1p(past_knee / BEND)
        return bent


@dataclass(frozen=True)
class TangentCurve:
    """Lc0's `centipawn` score type, for networks that learnt from results and not from scores."""

    def value(self, centipawns: Floats) -> Floats:
        return np.clip(np.arctan(centipawns / LC0_CENTIPAWNS) / LC0_ANGLE, -1, 1)

    def mate_value(self, plies: Floats) -> Floats:
        return np.ones_like(plies)

    def centipawns(self, q: ArrayLike) -> Floats:
        angle = LC0_ANGLE * np.clip(np.asarray(q, np.float64), -1, 1)
        centipawns: Floats = LC0_CENTIPAWNS * np.tan(angle)
        return centipawns


ScoreCurve: TypeAlias = LogisticCurve | TangentCurve


def stated_curve(metadata: Mapping[str, str]) -> LogisticCurve | None:
    if SCORE_SCALE_KEY not in metadata:
        return None
    with contextlib.suppress(ValueError):
        if 0 < (scale := float(metadata[SCORE_SCALE_KEY])) < 1e30:
            return LogisticCurve(scale)
    raise ModelError(f"bad metadata: {SCORE_SCALE_KEY} must be a number above 0")
