"""The reader as a PyTorch data set. Only `Reader.for_pytorch` imports this."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch.utils.data import IterableDataset, get_worker_info

from batchmate.data.reader import Reader, Records
from batchmate.data.records import to_arrays
from batchmate.data.sets import DataSet


class ReaderDataset(IterableDataset[Any]):
    def __init__(
        self,
        sets: Sequence[DataSet],
        arguments: dict[str, Any],
        transform: Callable[[Records], Any] | None,
    ) -> None:
        self._sets, self._arguments = sets, {**arguments, "transform": transform or to_arrays}

    def __iter__(self) -> Iterator[Any]:
        arguments = dict(self._arguments)
        if loader := get_worker_info():
            arguments["worker"] = arguments["worker"] * loader.num_workers + loader.id
            arguments["workers"] *= loader.num_workers
        return iter(Reader(self._sets, **arguments))
