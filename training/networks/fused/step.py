"""One batch through a native network on the CPU: forwards, backwards, and its tables' step."""

import math
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeGuard, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, distributed

from batchmate.nn.encoding.alignment import aligned
from batchmate.training.networks.architecture import Architecture, Arrays, Tensors
from batchmate.training.networks.fused.kernels import BLOCK_WIDTH, TILE_SIZE, WIDEST_HIDDEN, Kernels
from batchmate.training.networks.fused.table import BlockedTable, zeros
from batchmate.training.networks.fused.trunk import LINE, FusedTrunk
from batchmate.training.networks.native import NativeNetwork

Result = TypeVar("Result")


def has_kernels(network: Architecture) -> TypeGuard[NativeNetwork]:
    return (
        isinstance(network, NativeNetwork)
        and network.width % LINE == 0
        and network.from_trunk.out_features in range(BLOCK_WIDTH, WIDEST_HIDDEN + 1, BLOCK_WIDTH)
    )


def _small_weights(network: NativeNetwork) -> list[Tensor]:
    """As `Heads` in `kernels.h` has them, but for the move table."""
    return [
        network.from_summary.weight.T,
        network.from_summary.bias,
        torch.cat([network.query.weight, network.value.weight]).T,
        torch.cat([network.query.bias, network.value.bias]),
        network.wdl.weight,
        network.direct_wdl.weight,
        network.direct_wdl.bias,
        network.tactics(),
    ]


class FusedStep:
    """Keeps the two large tables and their optimiser's state itself, until `write_back`.

    It uses as many threads as PyTorch does. With `in_group`, gradients are the mean over PyTorch's
    process group.
    """

    def __init__(
        self,
        network: NativeNetwork,
        optimiser: torch.optim.Optimizer,
        kernels: Kernels,
        in_group: bool = False,
    ) -> None:
        self._network, self._kernels, self._in_group = network, kernels, in_group
        self._threads = torch.get_num_threads()
        self._pool = ThreadPoolExecutor(
            self._threads, "batchmate-train", torch.set_flush_denormal, (True,)
        )
        self._trunk = FusedTrunk(network, optimiser, kernels, self._threads)
        self._moves = BlockedTable(network.moves, optimiser, kernels)
        self._move_rows = zeros(self._moves.rows, BLOCK_WIDTH)
        self._move_grads = zeros(self._threads, self._moves.rows, BLOCK_WIDTH)
        self._all_moves = np.ones(self._moves.rows, np.bool_)
        kernels.fold(*self._moves.block(0), self._move_rows)

    def __call__(self, sample: Tensors, *, draw_weight: float, policy_weight: float) -> float:
        """Steps the large tables, sets the other gradients, and returns the loss.

        `sample` also has the value's `target`.
        """
        trunk, arrays = self._trunk, {name: each.numpy() for name, each in sample.items()}
        trunk.begin(arrays["pieces"], arrays["present"][:, 0])
        jobs = [partial(trunk.index, segment) for segment in trunk.segments]
        jobs += [partial(trunk.look_up, line) for line in range(trunk.lines)]
        self._each(lambda job: job(), jobs)

        small = _small_weights(self._network)
        weights = [*(aligned(each.detach().numpy()) for each in small), self._move_rows]
        heads = partial(self._run_heads, weights, arrays, (draw_weight, policy_weight))
        losses, shares = zip(*self._each(heads, range(self._threads)), strict=True)

        counts = trunk.row_counts()
        self._average(counts)
        threads = 1 if self._in_group else self._threads  # A group takes its means in one order.
        waiting = [*range(trunk.lines), None]
        self._each(partial(self._learn_tables, waiting, counts > 0), range(threads))

        grads = [np.sum(parts, 0) for parts in zip(*shares, strict=True)] + [trunk.weight_grad()]
        for grad in grads:
            self._average(grad)
        layers = [*small, self._network.from_trunk.weight.T]
        torch.autograd.backward(layers, [torch.from_numpy(grad) for grad in grads])
        return float(sum(losses))

    def write_back(self) -> None:
        self._trunk.table.write_back()
        self._moves.write_back()

    def _run_heads(
        self,
        weights: list[NDArray[Any]],
        sample: Arrays,
        loss_weights: tuple[float, float],
        thread: int,
    ) -> tuple[float, list[NDArray[Any]]]:
        """A thread's share of the loss, and of the small weights' gradients."""
        size = len(sample["counts"])
        share = TILE_SIZE * math.ceil(size / (TILE_SIZE * self._threads))
        tiles = range(thread * share, min((thread + 1) * share, size), TILE_SIZE)
        grads = [zeros(*each.shape) for each in weights[:-1]]
        self._move_grads[thread] = 0
        outputs = [*grads, self._move_grads[thread]]
        return self._trunk.run_heads(weights, sample, loss_weights, tiles, outputs), grads

    def _learn_tables(
        self, waiting: list[int | None], seen: NDArray[np.bool_], thread: int
    ) -> None:
        """Takes from `waiting`: lines of the piece table, and None for the move table."""
        while True:
            try:
                line = waiting.pop()
            except IndexError:
                return
            if line is None:
                self._learn_moves()
            else:
                self._trunk.learn(line, thread, seen, self._average)

    def _learn_moves(self) -> None:
        grad, *others = self._move_grads
        for other in others:
            grad += other
        self._average(grad)
        self._moves.begin_step()
        self._moves.update(0, grad, self._all_moves)
        self._kernels.fold(*self._moves.block(0), self._move_rows)

    def _average(self, array: NDArray[Any]) -> None:
        if self._in_group:
            distributed.all_reduce(torch.from_numpy(array))
            array /= distributed.get_world_size()

    def _each(self, work: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
        return list((self._pool.map if self._threads > 1 else map)(work, items))
