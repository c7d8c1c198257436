"""The reader as a PyTorch data set. Only `Reader.for_pytorch` imports this."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from torch.utils.data import IterableDataset, get_worker_info

from batchmate.data.files.sets import DataSet
from batchmate.data.loader.reader import Reader, Records, Visits
from batchmate.data.loader.records import to_arrays


def _plain_arrays(records: Records, visits: Visits | None = None) -> dict[str, Any]:
    return to_arrays(records) | ({} if visits is None else {"visits": visits.astype("int32")})


class ReaderDataset(IterableDataset[Any]):
    def __init__(
        self,
        sets: Sequence[DataSet],
        arguments: dict[str, Any],
        transform: Callable[..., Any] | None,
    ) -> None:
        self._sets, self._arguments = sets, {**arguments, "transform": transform or _plain_arrays}

    def __iter__(self) -> Iterator[Any]:
        arguments = dict(self._arguments)
        if loader := get_worker_info():
            arguments["worker"] = arguments["worker"] * loader.num_workers + loader.id
            arguments["workers"] *= loader.num_workers
        return iter(Reader(self._sets, **arguments))
