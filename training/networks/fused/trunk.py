"""The piece table and the layer after it: forwards, backwards and the optimiser's step."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from batchmate.nn.encoding.alignment import aligned
from batchmate.training.networks.architecture import Arrays
from batchmate.training.networks.fused.kernels import (
    BLOCK_WIDTH,
    SEGMENT_SIZE,
    TILE_SIZE,
    Kernels,
    invert,
    unpad,
)
from batchmate.training.networks.fused.table import BlockedTable, zeros
from batchmate.training.networks.native import NativeNetwork
from batchmate.training.networks.tables import STEPS

LINE = 2 * BLOCK_WIDTH

Average = Callable[[NDArray[Any]], None]  # over all who train the network, in place


def in_pairs(first: Tensor, second: Tensor) -> NDArray[np.uint32]:
    pairs = torch.stack([first, second], -1).bfloat16().view(torch.int32)[..., 0]
    return aligned(pairs.numpy().view(np.uint32))


class FusedTrunk:
    """A step is `begin`, then `index` and `look_up`, `run_heads`, `learn`, and `weight_grad`.

    Each stage's calls, for different segments, lines or tiles, may run side by side.
    """

    def __init__(
        self,
        network: NativeNetwork,
        optimiser: torch.optim.Optimizer,
        kernels: Kernels,
        threads: int,
    ) -> None:
        self._layer, self._kernels, self.lines = network.from_trunk, kernels, network.width // LINE
        self.table = BlockedTable(network.pieces, optimiser, kernels)
        self._bytes = zeros(self.lines, self.table.rows, LINE, dtype=np.int8)
        for block in range(2 * self.lines):
            self._fold(block)
        self._columns = zeros(threads, SEGMENT_SIZE, BLOCK_WIDTH // 2, dtype=np.uint32)
        self._grads = zeros(threads, self.table.rows, BLOCK_WIDTH)
        self._capacity = 0

    def begin(self, lists: NDArray[np.int32], present: NDArray[np.uint8]) -> None:
        hidden, units = self._layer.weight.shape
        if (capacity := len(lists) + -len(lists) % TILE_SIZE) != self._capacity:
            self._capacity = capacity
            self._sums = zeros(self.lines, capacity, LINE, dtype=np.uint8)
            self._by_unit = zeros(capacity, hidden // 2, dtype=np.uint32)
            self._by_position = zeros(capacity // 2, hidden, dtype=np.uint32)
        self._rows = np.empty(lists.size, np.int32)
        self._starts = np.empty(len(lists) + 1, np.int64)
        unpad(lists, present, self._rows, self._starts)
        self._indexes: dict[int, tuple[NDArray[Any], NDArray[Any]]] = {}
        self.segments = range(0, capacity, SEGMENT_SIZE)

        # The kernels' sums count in STEPS, so the scales go into the weights.
        weights = self._layer.weight.detach().T.reshape(-1, BLOCK_WIDTH, hidden)
        self._forward = in_pairs(*(weights / STEPS**2).chunk(2, 1)).reshape(-1, hidden)
        self._backward = in_pairs(*(weights * (2 / STEPS)).transpose(1, 2).chunk(2, 1))
        self._weight_grad = zeros(units // BLOCK_WIDTH, BLOCK_WIDTH, hidden)
        self.table.begin_step()

    def look_up(self, line: int) -> None:
        self._kernels.look_up(self._bytes[line], self._rows, self._starts, self._sums[line])

    def index(self, segment: int) -> None:
        starts = self._starts[segment : segment + SEGMENT_SIZE + 1]
        index = np.zeros(self.table.rows + 2, np.int32), np.empty(starts[-1] - starts[0], np.uint16)
        invert(self._rows, starts, *index)
        self._indexes[segment] = index

    def row_counts(self) -> NDArray[np.float32]:
        counts = [np.diff(starts[:-1]) for starts, _ in self._indexes.values()]
        total: NDArray[np.float32] = np.sum(counts, 0, np.float32)
        return total

    def run_heads(
        self,
        weights: Sequence[NDArray[Any]],
        sample: Arrays,
        loss_weights: tuple[float, float],
        tiles: range,
        grads: Sequence[NDArray[Any]],
    ) -> float:
        """See `heads` in `kernels.h`."""
        return self._kernels.heads(
            self._sums,
            self._forward,
            weights,
            aligned(weights[2].T),
            sample,
            *loss_weights,
            tiles.start,
            tiles.stop,
            grads,
            self._by_unit,
            self._by_position,
        )

    def learn(self, line: int, thread: int, seen: NDArray[np.bool_], average: Average) -> None:
        columns, grad = self._columns[thread], self._grads[thread]
        for block in (2 * line, 2 * line + 1):
            for start in self.segments:
                self._kernels.backward(
                    self._sums[line, start : start + SEGMENT_SIZE, block % 2 * BLOCK_WIDTH :],
                    self._backward[block],
                    self._by_unit[start:],
                    self._by_position[start // 2 :],
                    self._weight_grad[block],
                    columns,
                )
                self._kernels.gather(columns, *self._indexes[start], start > 0, grad)
            average(grad)
            self.table.update(block, grad, seen)
            self._fold(block)

    def weight_grad(self) -> NDArray[np.float32]:
        """With a row for each unit."""
        grad: NDArray[np.float32] = np.concatenate(self._weight_grad) / np.float32(STEPS**2)
        return grad

    def _fold(self, block: int) -> None:
        half_lines = self._bytes[block // 2, :, block % 2 * BLOCK_WIDTH :]
        self._kernels.fold_to_bytes(*self.table.block(block), half_lines)
