"""A reader as a PyTorch data set. It is a module of its own, since nothing else needs PyTorch."""

from collections.abc import Callable, Iterator
from typing import Any

from torch.utils.data import IterableDataset, get_worker_info


class SharedDataset(IterableDataset[Any]):
    """`read_share(worker, workers)` yields one of a DataLoader's workers its batches."""

    def __init__(self, read_share: Callable[[int, int], Iterator[Any]]) -> None:
        self._read_share = read_share

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        return self._read_share(worker.id, worker.num_workers) if worker else self._read_share(0, 1)
