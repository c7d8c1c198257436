"""Batches of mixed, filtered and shuffled entries."""

import copy
import dataclasses
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from typing_extensions import TypeVar

from batchmate.common.errors import DataError, OptionError
from batchmate.data.files.damage import DamageReport
from batchmate.data.files.sets import OneSet, as_data_sets
from batchmate.data.loader.blocks import BlockFiller, BlockStart, ReadOrder
from batchmate.data.loader.buffer import Buffer
from batchmate.data.loader.filters import Filters
from batchmate.data.loader.mixer import derive_seed
from batchmate.data.loader.records import RECORD, to_arrays

if TYPE_CHECKING:
    from torch.utils.data import IterableDataset

STATE_VERSION = 1
MAX_RECORDS = 1 << 30

Records: TypeAlias = NDArray[np.void]
Visits: TypeAlias = NDArray[np.uint16]
Output = TypeVar("Output", default=Any)


class ReaderPlace(NamedTuple):
    block: BlockStart = BlockStart()
    taken: int = 0  # records of that block


class RecordBatch(NamedTuple):
    records: Records
    # A row for each record: the root visit counts of its legal moves, in the order of their UCI
    # text, and then 0s. The rows are empty unless the reader was asked for them.
    visits: Visits
    place_after: ReaderPlace


class Reader(Generic[Output]):
    """Yields what `transform` makes of each batch: of its records, and with `visits` of those too.

    The default transform hands its arguments back. Records are an array of type RECORD.

    One background thread decodes, and `threads` more run `transform`. The batches depend on the
    data and the settings alone. Each iteration starts afresh, unless `load_state_dict` came before.
    """

    def __init__(
        self,
        sets: OneSet | Iterable[OneSet],
        *,
        batch_size: int = 16384,
        seed: int = 0,
        shuffle: bool = True,
        buffer_size: int = 2_000_000,
        cycle: bool = False,
        filters: Filters | None = None,
        holdout: float = 0.0,
        held_out: bool = False,
        holdout_version: int = 2,
        worker: int = 0,
        workers: int = 1,
        threads: int = 1,
        skip_bad_chunks: bool = False,
        transform: Callable[..., Output] | None = None,
        visits: bool = False,
    ) -> None:
        _check_range("batch_size", batch_size, 1, MAX_RECORDS)
        _check_range("buffer_size", buffer_size, 1, MAX_RECORDS)
        _check_range("holdout", holdout, 0, 1)
        _check_range("workers", workers, 1, 1 << 20)
        _check_range("worker", worker, 0, workers - 1)
        _check_range("threads", threads, 1, 256)
        self._sets, self._visits = as_data_sets(sets), visits
        self._batch_size, self._threads, self._transform = batch_size, threads, transform
        self._order = ReadOrder(
            seed=seed,
            shuffle=shuffle,
            buffer_size=buffer_size,
            cycle=cycle,
            filters=filters or Filters(),
            holdout=holdout,
            held_out=held_out,
            holdout_version=holdout_version,
            worker=worker,
            workers=workers,
            skip_bad_chunks=skip_bad_chunks,
        )
        self._place, self._resuming = ReaderPlace(), False
        self.losses = DamageReport()  # what `skip_bad_chunks` has left out

    def __iter__(self) -> Generator[Output, None, None]:
        if not self._resuming:
            self._place = ReaderPlace()
        self._resuming = False
        return self._outputs(self._place, self._order, self._transform or _unchanged)

    def state_dict(self) -> dict[str, Any]:
        """Return the place after the last batch handed out, as JSON data."""
        return {
            "version": STATE_VERSION,
            "settings": self._settings(),
            **copy.deepcopy(self._place.block._asdict()),
            "taken": self._place.taken,
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next iteration start at a saved place. Batch size and threads may differ."""
        self._load(state)

    def take_over(self, states: Sequence[Mapping[str, Any]]) -> None:
        """Go on from where all of a group's workers stopped, with this reader's `skip_bad_chunks`.

        A group of another size shares the chunks out anew, from the first worker's block.
        """
        same_size = len(states) == self._order.workers
        state = states[self._order.worker if same_size else 0]
        self._load(state, may_differ=("worker", "workers", "skip_bad_chunks"))
        if not same_size:
            self._place = ReaderPlace(self._place.block)

    def for_pytorch(self) -> "IterableDataset[Any]":
        """Return a data set for `DataLoader(..., batch_size=None)`, whose workers share the data.

        Without a `transform`, it yields `to_arrays`.
        """
        if self._resuming:
            raise OptionError("a DataLoader cannot go on from a saved place; iterate the reader")
        from batchmate.data.loader.pytorch import SharedDataset

        return SharedDataset(copy.copy(self)._read_share)

    def _read_share(self, part: int, parts: int) -> Iterator[Any]:
        worker, workers = self._order.worker * parts + part, self._order.workers * parts
        order = dataclasses.replace(self._order, worker=worker, workers=workers)
        return self._outputs(ReaderPlace(), order, self._transform or _plain_arrays)

    def _load(self, state: Mapping[str, Any], may_differ: Sequence[str] = ()) -> None:
        if state.get("version") != STATE_VERSION:
            raise DataError("this is not a reader's place, or it is from a newer Batchmate")
        saved = state["settings"]
        for name, value in self._settings().items():
            if name not in (*may_differ, "holdout_version") and saved.get(name) != value:
                raise DataError(f"the reader's place was saved with other {name}")
        version = saved.get("holdout_version", 1)
        self._order = dataclasses.replace(self._order, holdout_version=version)
        block = BlockStart(*(copy.deepcopy(state[name]) for name in BlockStart._fields))
        self._place, self._resuming = ReaderPlace(block, state["taken"]), True

    def _settings(self) -> dict[str, Any]:
        """Files are known by their sizes, so that they may move."""
        data = derive_seed([one.file_sizes for one in self._sets])
        weights = [one.weight for one in self._sets]
        return {"data": f"{data:x}", "weights": weights, **dataclasses.asdict(self._order)}

    def _outputs(
        self, place: ReaderPlace, order: ReadOrder, transform: Callable[..., Output]
    ) -> Generator[Output, None, None]:
        blocks = BlockFiller(self._sets, order, place.block, self.losses.add, visits=self._visits)
        pending: deque[tuple[ReaderPlace, Future[Output]]] = deque()

        def hand_out() -> Output:
            after, future = pending.popleft()
            output, self._place = future.result(), after
            return output

        with ExitStack() as stack:
            decoding = stack.enter_context(ThreadPoolExecutor(1, "batchmate-decode"))
            transforming = ThreadPoolExecutor(self._threads, "batchmate-transform")
            stack.callback(transforming.shutdown, cancel_futures=True)
            stack.callback(blocks.stop)
            ahead = 0 if transform is _unchanged else 2 * self._threads
            for records, visits, after in self._batches(blocks, decoding, place.taken):
                arguments = (records, visits) if self._visits else (records,)
                pending.append((after, transforming.submit(transform, *arguments)))
                if len(pending) > ahead:
                    yield hand_out()
            while pending:
                yield hand_out()

    def _batches(
        self, blocks: BlockFiller, decoding: ThreadPoolExecutor, taken: int
    ) -> Iterator[RecordBatch]:
        """Cuts batches from one buffer while the other is being filled."""
        order = self._order
        current, spare = (
            Buffer(order.buffer_size, shuffle=order.shuffle, visits=self._visits) for _ in range(2)
        )
        visits: list[Visits] = []
        coming = decoding.submit(blocks.fill, current)
        records, size, place = np.empty(self._batch_size, RECORD), 0, ReaderPlace()
        while start := coming.result():
            coming = decoding.submit(blocks.fill, spare)
            while copied := current.copy_to(records[size:], taken):
                if coming.done():
                    coming.result()  # A failure does not wait for this block to be used up.
                visits.append(current.copy_visits(taken, copied))
                size, taken = size + copied, taken + copied
                place = ReaderPlace(start, taken)
                if size == len(records):
                    yield RecordBatch(records, _stacked(visits), place)
                    records, size, visits = np.empty_like(records), 0, []
            current, spare, taken = spare, current, 0
        if size:
            yield RecordBatch(records[:size], _stacked(visits), place)


def _stacked(parts: list[Visits]) -> Visits:
    if len(parts) == 1:
        return parts[0]
    width = max(part.shape[1] for part in parts)
    return np.concatenate([np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in parts])


def _unchanged(records: Records, visits: Visits | None = None) -> Any:
    return records if visits is None else (records, visits)


def _plain_arrays(records: Records, visits: Visits | None = None) -> Any:
    return to_arrays(records) | ({} if visits is None else {"visits": visits.astype("int32")})


def _check_range(name: str, value: float, low: int, high: int) -> None:
    if not low <= value <= high:
        raise OptionError(f"{name} must be from {low} to {high}, got {value}")
