"""What a tree model has learnt: the features that matter, and a material count to measure it by."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from batchmate.common.files import atomic_write
from batchmate.nn.families.trees.features import FEATURES, GROUPS
from batchmate.training.trees.examples import Floats

COUNTS = [FEATURES.index(f"{name} lead") for name in ("pawn", "knight", "bishop", "rook", "queen")]
FITTING_STEPS = 15
PLOTTED = 30


def importance(gains: NDArray[np.float64]) -> dict[str, float]:
    """Each feature's share of the gain, largest first."""
    shares = gains / (gains.sum() or 1)
    return {FEATURES[index]: float(shares[index]) for index in np.argsort(-shares, kind="stable")}


def plot_importance(path: Path, shares: Mapping[str, float]) -> None:
    names = list(shares)[:PLOTTED]
    group_of = dict(zip(FEATURES, GROUPS, strict=True))
    figure = Figure(figsize=(7, 7), layout="constrained")
    axes = figure.add_subplot(xlabel="share of the gain", xscale="log")
    for group in dict.fromkeys(GROUPS):
        rows = [row for row, name in enumerate(names) if group_of[name] == group]
        total = sum(share for name, share in shares.items() if group_of[name] == group)
        axes.barh(rows, [shares[names[row]] for row in rows], label=f"{group}: {total:.1%}")
    axes.set(xlim=(1e-3, 1), ylim=(len(names), -1), yticks=range(len(names)), yticklabels=names)
    axes.legend(loc="lower right")
    with atomic_write(path) as file:
        figure.savefig(file, format="png")


class MaterialCount:
    """q = tanh(a value for each kind of piece, plus one for the move), by least squares."""

    def __init__(self, features: NDArray[np.int8], q: Floats) -> None:
        counts = self._counts(features)
        self._values = np.zeros(counts.shape[1])
        for _ in range(FITTING_STEPS):  # Gauss and Newton's method, a little damped
            fitted = self.q(features)
            slopes = counts * (1 - fitted**2)[:, None]
            curvature = slopes.T @ slopes + np.eye(len(self._values))
            self._values += np.linalg.solve(curvature, slopes.T @ (q - fitted))

    def q(self, features: NDArray[np.int8]) -> NDArray[np.float64]:
        return np.tanh(self._counts(features) @ self._values)

    @staticmethod
    def _counts(features: NDArray[np.int8]) -> NDArray[np.float64]:
        return np.column_stack([features[:, COUNTS], np.ones(len(features))])
