"""A factorised table and its optimiser's state, laid out for the kernels."""

import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from batchmate.nn.encoding.alignment import own_pages
from batchmate.training.networks.fused.kernels import BLOCK_WIDTH, Kernels
from batchmate.training.networks.tables import FactorisedTable

AVERAGES = ("exp_avg", "exp_avg_sq")  # as PyTorch's AdamW names them


def zeros(*shape: int, dtype: type = np.float32) -> NDArray[Any]:
    return own_pages(shape, dtype)


class BlockedParameter:
    """A copy of a parameter, with Adam's averages: [block of columns, 3, row, column].

    While it is trained, the parameter itself has no gradient, so PyTorch's optimiser leaves it be.
    """

    def __init__(self, parameter: Tensor, optimiser: torch.optim.Optimizer) -> None:
        self._parameter, self._optimiser = parameter, optimiser
        (self._group,) = (
            group
            for group in optimiser.param_groups
            if any(each is parameter for each in group["params"])
        )
        self.state = zeros(parameter.shape[1] // BLOCK_WIDTH, 3, len(parameter), BLOCK_WIDTH)
        self.steps = int(optimiser.state[parameter].get("step", 0))
        for theirs, ours in self._matching_blocks():
            ours.copy_(theirs)

    def write_back(self) -> None:
        for theirs, ours in self._matching_blocks():
            theirs.copy_(ours)
        self._optimiser.state[self._parameter]["step"] = torch.tensor(float(self.steps))

    def next_step(self) -> dict[str, float]:
        """The kernels' `Adam` for it."""
        self.steps += 1
        rate, (beta1, beta2) = self._group["lr"], self._group["betas"]
        correction = math.sqrt(1 - beta2**self.steps)
        return {
            "decay": 1 - rate * self._group["weight_decay"],
            "beta1": beta1,
            "beta2": beta2,
            "step": rate * correction / (1 - beta1**self.steps),
            "epsilon": self._group["eps"] * correction,
        }

    def _matching_blocks(self) -> list[tuple[Tensor, Tensor]]:
        weights, state = self._parameter.detach(), self._optimiser.state[self._parameter]
        for name in AVERAGES:
            if name not in state:
                state[name] = torch.zeros_like(weights)
        return [
            (
                tensor.unflatten(1, (-1, BLOCK_WIDTH)).transpose(0, 1),
                torch.from_numpy(self.state[:, kind]),
            )
            for kind, tensor in enumerate([weights, *(state[name] for name in AVERAGES)])
        ]


class BlockedTable:
    def __init__(
        self, table: FactorisedTable, optimiser: torch.optim.Optimizer, kernels: Kernels
    ) -> None:
        self.rows = len(table.own)
        self._own = BlockedParameter(table.own, optimiser)
        self._shared = BlockedParameter(table.shared, optimiser)
        self._factors, self._kernels = table.factors.numpy(), kernels
        self._shared_grads = zeros(len(self._own.state), len(table.shared), BLOCK_WIDTH)

    def block(self, block: int) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        return self._own.state[block], self._shared.state[block], self._factors

    def begin_step(self) -> None:
        self._adams = self._own.next_step(), self._shared.next_step()

    def update(self, block: int, grad: NDArray[Any], seen: NDArray[np.bool_]) -> None:
        """Unlike PyTorch's AdamW, this leaves a row's own weights alone if it was not `seen`."""
        scratch = self._shared_grads[block]
        self._kernels.update(*self.block(block), *self._adams, grad, seen.view(np.uint8), scratch)

    def write_back(self) -> None:
        self._own.write_back()
        self._shared.write_back()
