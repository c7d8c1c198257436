"""How the sums of leaves become a value, in NumPy and in ONNX, and which way they should move.

Gradients are scaled so that 1 bounds the loss's curvature, and XGBoost is told that each position's
is 1. Its "weight" of a leaf is then the number of positions in it, which `--min-samples` needs.
"""

import numpy as np

from batchmate.nn.onnx.graph import Graph
from batchmate.training.trees.examples import Floats
from batchmate.training.trees.settings import TreeSettings

LEAST_CHANCE = 1e-6


class Link:
    """The sums as they are, fitted by least squares."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.output = "wdl" if width == 3 else "value"

    def apply(self, sums: Floats) -> Floats:
        return sums

    def write(self, graph: Graph, sums: str) -> str:
        return sums

    def gradient(self, sums: Floats, targets: Floats) -> Floats:
        return sums - targets


class MeanValue(Link):
    def apply(self, sums: Floats) -> Floats:
        return np.clip(sums, -1, 1)

    def write(self, graph: Graph, sums: str) -> str:
        return graph.node("Clip", sums, -1.0, 1.0)


class MeanShares(Link):
    """Each outcome has its own trees, so their means need not add up to 1."""

    def apply(self, sums: Floats) -> Floats:
        return normalised(np.maximum(sums, LEAST_CHANCE))

    def write(self, graph: Graph, sums: str) -> str:
        shares = graph.node("Max", sums, LEAST_CHANCE)
        return graph.node("Div", shares, graph.node("ReduceSum", shares, [1]))


class BoostedValue(Link):
    """Logistic regression: the sum is half the log-odds of the expected score."""

    def apply(self, sums: Floats) -> Floats:
        return np.tanh(sums)

    def write(self, graph: Graph, sums: str) -> str:
        return graph.node("Tanh", sums)

    def gradient(self, sums: Floats, targets: Floats) -> Floats:
        return self.apply(sums) - targets


class BoostedShares(Link):
    def apply(self, sums: Floats) -> Floats:
        return normalised(np.exp(sums - sums.max(1, keepdims=True)))

    def write(self, graph: Graph, sums: str) -> str:
        return graph.node("Softmax", sums)

    def gradient(self, sums: Floats, targets: Floats) -> Floats:
        return 2 * (self.apply(sums) - targets)


def link_for(settings: TreeSettings) -> Link:
    if settings.objective == "wdl":
        return MeanShares(3) if settings.is_forest else BoostedShares(3)
    return MeanValue(1) if settings.is_forest else BoostedValue(1)


def normalised(shares: Floats) -> Floats:
    shares /= shares.sum(1, keepdims=True)
    return shares


def q_of(values: Floats) -> Floats:
    return values[:, 0] - values[:, 2] if values.shape[1] == 3 else values[:, 0]


def loss_of(values: Floats, targets: Floats) -> float:
    """The squared error of q, or the cross-entropy of win, draw and loss."""
    if values.shape[1] == 3:
        return float(-(targets * np.log(np.maximum(values, LEAST_CHANCE))).sum(1).mean())
    return float(np.square(values - targets).mean())
