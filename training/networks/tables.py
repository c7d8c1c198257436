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

    Each of the `parts` is a run of rows, with a tensor of keys for each factor, of shape
    [rows, any]. A part's rows with equal keys share a row.
    """

    factors: Tensor

    def __init__(self, parts: Sequence[Sequence[Tensor]], width: int) -> None:
        super().__init__()
        factors, count = [], 0
        for keys in parts:
            columns = []
            for key in keys:
                # No column of a key reaches 4096.
                numbers = (key * 4096 ** torch.arange(key.shape[1])).sum(1)
                kinds, index = torch.unique(numbers, return_inverse=True)
                columns.append(index + count)
                count += len(kinds)
            factors.append(torch.stack(columns, 1))
        self.register_buffer("factors", torch.cat(factors).int(), persistent=False)
        self.own = nn.Parameter(torch.zeros(len(self.factors), width))
        self.shared = nn.Parameter(torch.zeros(count, width))
        self.register_load_state_dict_pre_hook(_add_missing_rows)  # type: ignore[no-untyped-call]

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


def _add_missing_rows(table: nn.Module, state: dict[str, Tensor], prefix: str, *_: object) -> None:
    for name, weights in table.named_parameters(prefix.removesuffix(".")):
        state[name] = with_rows_of(weights, state[name])


def with_rows_of(weights: Tensor, stored: Tensor) -> Tensor:
    """A checkpoint from before native format 2 lacks a table's last rows. They start as zeros."""
    missing = len(weights) - len(stored) if stored.ndim == 2 else 0
    return functional.pad(stored, (0, 0, 0, missing)) if missing > 0 else stored


def quantise(table: Tensor) -> Tensor:
    return (table.detach() * STEPS).round().clamp(-127, 127)


def rounded(table: Tensor) -> Tensor:
    """As the 8-bit file will have it. The gradient passes straight through the rounding."""
    return quantise(table) / STEPS + (table - table.detach())


def trunk(table: Tensor, pieces: Tensor, present: Tensor) -> Tensor:
    """Sum each position's rows, then clip to 0..1 and square."""
    sums = functional.embedding_bag(pieces, table, mode="sum", per_sample_weights=present.float())
    return functional.hardtanh(sums, 0, 1).square()


def move_logits(
    query: Tensor, table: Tensor, biases: Tensor, moves: Tensor, tactics: Tensor, counts: Tensor
) -> Tensor:
    """A logit for each of a position's first `counts` moves, and ILLEGAL for the rest."""
    products = functional.embedding(moves, table) @ query[:, :, None]
    return mask_padding((products + functional.embedding(tactics, biases[:, None]))[..., 0], counts)


def mask_padding(logits: Tensor, counts: Tensor) -> Tensor:
    columns = torch.arange(logits.shape[1], device=logits.device)
    return logits.float().masked_fill(columns >= counts[:, None], ILLEGAL)
