"""What a network is asked to learn from a score, a game's result, and a move or visit counts."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from batchmate.training.networks.architecture import Tensors

DRAW_WEIGHT = 0.1


class Losses(NamedTuple):
    """Each is a mean over the batch."""

    loss: Tensor
    value_error: Tensor  # squared error of q against the score alone
    policy_loss: Tensor
    policy_accuracy: Tensor


def policy_target(sample: Tensors, width: int) -> Tensor:
    """Each move's share of the visits where the data has those, and otherwise the label's place."""
    if "policy" not in sample:
        return sample["best"]
    return functional.pad(sample["policy"], (0, width - sample["policy"].shape[1]))


def value_target(sample: Tensors, blend: float) -> Tensor:
    """`blend` is lambda: the score's share of the target, the rest being the result's."""
    blended = torch.lerp((sample["result"] + 1) / 2, sample["expected"], blend)
    return torch.where(sample["result"].isnan(), sample["expected"], blended)


def measure(
    wdl: Tensor, logits: Tensor, sample: Tensors, *, blend: float, policy_weight: float
) -> Losses:
    """The CPU's kernels have this loss too, in `networks/fused/heads.h`."""
    target = value_target(sample, blend)
    log_wdl = wdl.float().log_softmax(1)
    win, draw, loss = log_wdl.exp().unbind(1)
    ahead, behind = win + draw / 2, loss + draw / 2
    value_loss = -(target * (ahead + 1e-9).log() + (1 - target) * (behind + 1e-9).log()).mean()

    # A drawn game gets the largest draw share that leaves its expected score as it is.
    # A game with no result says nothing about draws.
    half_draw = (sample["result"] == 0) * torch.minimum(target, 1 - target)
    shares = torch.stack([target - half_draw, 2 * half_draw, 1 - target - half_draw], 1)
    draw_loss = -((shares * log_wdl).sum(1) * sample["result"].isfinite()).mean()

    policy_loss = functional.cross_entropy(logits, policy_target(sample, logits.shape[1]))
    with torch.no_grad():
        value_error = (2 * (ahead - sample["expected"])).square().mean()
        accuracy = (logits.argmax(1) == sample["best"]).float().mean()
    total = value_loss + DRAW_WEIGHT * draw_loss + policy_weight * policy_loss
    return Losses(total, value_error, policy_loss, accuracy)
