"""How far one form of a network is from another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from batchmate.nn.evaluate_games import Answer

ACCURACY_KEY = "batchmate.int8_accuracy"  # in a quantized model's metadata, as text for people


@dataclass(frozen=True)
class Accuracy:
    positions: int
    same_best_move: float  # a share of the positions
    mean_q_error: float
    max_q_error: float
    mean_policy_error: float  # the share of the priors that went to other moves

    def __str__(self) -> str:
        return (
            f"the same best move in {self.same_best_move:.1%} of {self.positions} positions,"
            f" q off by {self.mean_q_error:.3f} on average"
        )


def compare(expected: Sequence[Answer], actual: Sequence[Answer]) -> Accuracy:
    pairs = list(zip(expected, actual, strict=True))
    q_errors = [abs(one.q - other.q) for one, other in pairs]
    same = [one.priors.argmax() == other.priors.argmax() for one, other in pairs]
    moved = [np.abs(one.priors - other.priors).sum() / 2 for one, other in pairs]
    return Accuracy(
        len(pairs),
        float(np.mean(same)),
        float(np.mean(q_errors)),
        max(q_errors),
        float(np.mean(moved)),
    )
