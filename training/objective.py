"""What a network is asked to learn from a score, a game's result and a best move."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from batchmate.data.chunks import MATE_SCORE
from batchmate.training.architecture import Tensors

LONGEST_MATE = 246  # plies
# Log-odds up to KNEE are taken as they are. Past it they grow only as a logarithm, so that a queen
# up still leaves room below certainty, and a search can tell won from more won.
KNEE = 1.5
BEND = 0.7
LARGEST_ODDS = 25.0  # before the bend
MATE_BONUS = 2.0  # after it; shrinks with the mate's length
DRAW_WEIGHT = 0.1


class Losses(NamedTuple):
    """Each is a mean over the batch."""

    loss: Tensor
    value_error: Tensor  # squared error of q against the score alone
    policy_loss: Tensor
    policy_accuracy: Tensor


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


def measure(
    wdl: Tensor, logits: Tensor, sample: Tensors, *, blend: float, policy_weight: float
) -> Losses:
    """`blend` is lambda: the score's share of the value target, the rest being the result's."""
    target = torch.lerp((sample["result"] + 1) / 2, sample["expected"], blend)
    log_wdl = wdl.float().log_softmax(1)
    win, draw, loss = log_wdl.exp().unbind(1)
    ahead, behind = win + draw / 2, loss + draw / 2
    value_loss = -(target * (ahead + 1e-9).log() + (1 - target) * (behind + 1e-9).log()).mean()

    # A drawn game gets the largest draw share that leaves its expected score as it is.
    half_draw = (sample["result"] == 0) * torch.minimum(target, 1 - target)
    shares = torch.stack([target - half_draw, 2 * half_draw, 1 - target - half_draw], 1)
    draw_loss = -(shares * log_wdl).sum(1).mean()

    policy_loss = functional.cross_entropy(logits, sample["best"])
    with torch.no_grad():
        value_error = (2 * (ahead - sample["expected"])).square().mean()
        accuracy = (logits.argmax(1) == sample["best"]).float().mean()
    total = value_loss + DRAW_WEIGHT * draw_loss + policy_weight * policy_loss
    return Losses(total, value_error, policy_loss, accuracy)
