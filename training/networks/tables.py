"""The native network's table look-ups, each in plain PyTorch and with the CPU's faster kernels."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from batchmate.training.networks import kernels

STEPS = 128  # The piece table is stored as 8-bit whole numbers, and this one stands for 1.
ILLEGAL = -1e4  # The logit of padding; it fits 16-bit floats.
UNFOLD_SWEEPS = 3


class FactorisedTable(nn.Module):
    """Each row is its own weights plus rows that it shares with its like, so rare rows learn too.

    `keys` has a tensor for each factor, of shape [rows, any]. Rows with equal keys share a row.
    """

    factors: Tensor

    def __init__(self, keys: Sequence[Tensor], width: int) -> None:
        super().__init__()
        factors, count = [], 0
        for key in keys:
            # No part of a key reaches 4096.
            numbers = (key * 4096 ** torch.arange(key.shape[1])).sum(1)
            kinds, index = torch.unique(numbers, return_inverse=True)
            factors.append(index + count)
            count += len(kinds)
        self.register_buffer("factors", torch.stack(factors, 1).int(), persistent=False)
        self.own = nn.Parameter(torch.zeros(len(self.factors), width))
        self.shared = nn.Parameter(torch.zeros(count, width))

    def forward(self) -> Tensor:
        fold = _Fold.apply if self.own.is_cpu else plain_fold
        table: Tensor = fold(self.own, self.shared, self.factors)
        return table

    @torch.no_grad()
    def unfold(self) -> None:
        """Move what rows have in common from their own weights to the shared ones.

        The table stays the same, but the heavy decay of own weights no longer wipes it out.
        """
        for index in self.factors.T.long().repeat(UNFOLD_SWEEPS, 1):
            sums = torch.zeros_like(self.shared).index_add(0, index, self.own)
            means = sums / index.bincount(minlength=len(sums)).clamp(min=1)[:, None]
            self.shared.add_(means)
            self.own.sub_(means[index])


def quantise(table: Tensor) -> Tensor:
    scaled = table.detach() * STEPS
    return (scaled + torch.full_like(scaled, 0.5).copysign(scaled)).trunc().clamp(-127, 127)


def trunk(table: FactorisedTable, pieces: Tensor, present: Tensor) -> Tensor:
    """Sum each position's rows as the 8-bit file will, then clip to 0..1 and square."""
    if not pieces.is_cpu:
        return plain_trunk(table, pieces, present)
    kernel: Callable[..., Tensor] = _Trunk.apply
    return kernel(table.own, table.shared, table.factors, pieces, present)


def move_logits(
    query: Tensor, table: Tensor, biases: Tensor, moves: Tensor, tactics: Tensor, counts: Tensor
) -> Tensor:
    """A logit for each of a position's first `counts` moves, and ILLEGAL for the rest."""
    score = _MoveLogits.apply if table.is_cpu else plain_move_logits
    logits: Tensor = score(query, table, biases, moves, tactics, counts)
    return logits


def mask_padding(logits: Tensor, counts: Tensor) -> Tensor:
    columns = torch.arange(logits.shape[1], device=logits.device)
    return logits.float().masked_fill(columns >= counts[:, None], ILLEGAL)


def plain_fold(own: Tensor, shared: Tensor, factors: Tensor) -> Tensor:
    return own + functional.embedding_bag(factors, shared, mode="sum")


def plain_trunk(table: FactorisedTable, pieces: Tensor, present: Tensor) -> Tensor:
    rows = table()
    # The value is the rounded table's, and the gradient passes straight through the rounding.
    rounded = quantise(rows) / STEPS + (rows - rows.detach())
    sums = functional.embedding_bag(pieces, rounded, mode="sum", per_sample_weights=present.float())
    return sums.clamp(0, 1).square()


def plain_move_logits(
    query: Tensor, table: Tensor, biases: Tensor, moves: Tensor, tactics: Tensor, counts: Tensor
) -> Tensor:
    products = functional.embedding(moves, table) @ query[:, :, None]
    return mask_padding((products + functional.embedding(tactics, biases[:, None]))[..., 0], counts)


def _arrays(*tensors: Tensor) -> list[Any]:
    return [tensor.detach().contiguous().numpy() for tensor in tensors]


def _shared_grad(table_grad: Tensor, shared: Tensor, factors: Tensor) -> Tensor:
    grad = torch.zeros_like(shared)
    kernels.fold_backward(*_arrays(table_grad, factors, grad))
    return grad


class _Fold(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, own: Tensor, shared: Tensor, factors: Tensor) -> Tensor:
        context.save_for_backward(shared, factors)
        table = torch.empty_like(own)
        kernels.fold(*_arrays(own, shared, factors, table))
        return table

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return grad, _shared_grad(grad, *context.saved_tensors), None


class _Trunk(torch.autograd.Function):
    """The table is folded straight into bytes, so its floats never have to be stored."""

    @staticmethod
    def forward(
        context: Any, own: Tensor, shared: Tensor, factors: Tensor, pieces: Tensor, present: Tensor
    ) -> Tensor:
        width = own.shape[1]
        table = torch.empty(own.shape, dtype=torch.int8)
        kernels.fold_to_steps(*_arrays(own, shared, factors, torch.empty(width), table))
        sums = torch.empty(len(pieces), width, dtype=torch.int16)
        activations = torch.empty(sums.shape)
        kernels.trunk(*_arrays(table, pieces, present, sums, activations))
        context.save_for_backward(shared, factors, sums, pieces, present)
        return activations

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        shared, factors, *looked_up = context.saved_tensors
        width = grad.shape[1]
        table_grad = torch.zeros(len(factors), width)
        kernels.trunk_backward(*_arrays(grad, *looked_up, torch.empty(width), table_grad))
        return table_grad, _shared_grad(table_grad, shared, factors), None, None, None


class _MoveLogits(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any, query: Tensor, table: Tensor, biases: Tensor, *lists: Tensor
    ) -> Tensor:
        context.save_for_backward(query, table, biases, *lists)
        logits = torch.full(lists[0].shape, ILLEGAL)
        kernels.move_logits(*_arrays(query, table, biases, *lists, logits))
        return logits

    @staticmethod
    def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        query, table, biases, *lists = context.saved_tensors
        grads = [torch.zeros_like(tensor) for tensor in (query, table, biases)]
        kernels.move_logits_backward(*_arrays(grad, query, table, *lists, *grads))
        return (*grads, None, None, None)
