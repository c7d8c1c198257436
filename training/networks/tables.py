"""The native network's table look-ups in plain PyTorch, which is what CUDA runs."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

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
        return self.own + functional.embedding_bag(self.factors, self.shared, mode="sum")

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
    return (table.detach() * STEPS).round().clamp(-127, 127)


def trunk(table: Tensor, pieces: Tensor, present: Tensor) -> Tensor:
    """Sum each position's rows as the 8-bit file will, and clip to 0..1."""
    # The value is the rounded table's, and the gradient passes straight through the rounding.
    rounded = quantise(table) / STEPS + (table - table.detach())
    sums = functional.embedding_bag(pieces, rounded, mode="sum", per_sample_weights=present.float())
    return functional.hardtanh(sums, 0, 1)


def move_logits(
    query: Tensor, table: Tensor, biases: Tensor, moves: Tensor, tactics: Tensor, counts: Tensor
) -> Tensor:
    """A logit for each of a position's first `counts` moves, and ILLEGAL for the rest."""
    products = functional.embedding(moves, table) @ query[:, :, None]
    return mask_padding((products + functional.embedding(tactics, biases[:, None]))[..., 0], counts)


def mask_padding(logits: Tensor, counts: Tensor) -> Tensor:
    columns = torch.arange(logits.shape[1], device=logits.device)
    return logits.float().masked_fill(columns >= counts[:, None], ILLEGAL)
