"""Batches of mixed, filtered and shuffled entries."""

import copy
import dataclasses
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from batchmate.common.errors import DataError, OptionError
from batchmate.data.files.damage import Losses
from batchmate.data.files.sets import OneSet, as_data_sets
from batchmate.data.loader.blocks import Blocks, BlockStart, Order
from batchmate.data.loader.buffer import Buffer
from batchmate.data.loader.filters import Filters
from batchmate.data.loader.mixer import derive_seed
from batchmate.data.loader.records import RECORD

if TYPE_CHECKING:
    from torch.utils.data import IterableDataset

STATE_VERSION = 1
MAX_RECORDS = 1 << 30

Records: TypeAlias = NDArray[np.void]
Visits: TypeAlias = NDArray[np.uint16]


class Place(NamedTuple):
    block: BlockStart = BlockStart()
    taken: int = 0  # records of that block


class Reader:
    """Iterating yields `transform(records)`, or the records, an array of type RECORD.

    With `visits`, it yields `transform(records, visits)`, or that pair. `visits` has a row for each
    record: the root visit counts of its legal moves, in the order of their UCI text, and then 0s.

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
        worker: int = 0,
        workers: int = 1,
        threads: int = 1,
        skip_bad_chunks: bool = False,
        transform: Callable[..., Any] | None = None,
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
        self._order = Order(
            seed=seed,
            shuffle=shuffle,
            buffer_size=buffer_size,
            cycle=cycle,
            filters=filters or Filters(),
            holdout=holdout,
            held_out=held_out,
            worker=worker,
            workers=workers,
            skip_bad_chunks=skip_bad_chunks,
        )
        self._place, self._resuming = Place(), False
        self.losses = Losses()  # what `skip_bad_chunks` has left out

    def __iter__(self) -> Generator[Any, None, None]:
        if not self._resuming:
            self._place = Place()
        self._resuming = False
        return self._run(self._place)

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
        if state.get("version") != STATE_VERSION:
            raise DataError("this is not a reader's place, or it is from a newer Batchmate")
        for name, value in self._settings().items():
            if state["settings"].get(name) != value:
                raise DataError(f"the reader's place was saved with other {name}")
        block = BlockStart(*(copy.deepcopy(state[name]) for name in BlockStart._fields))
        self._place, self._resuming = Place(block, state["taken"]), True

    def for_pytorch(self) -> "IterableDataset[Any]":
        """Return a data set for `DataLoader(..., batch_size=None)`, whose workers share the data.

        Without a `transform`, it yields `to_arrays`.
        """
        if self._resuming:
            raise OptionError("a DataLoader cannot go on from a saved place; iterate the reader")
        from batchmate.data.loader.pytorch import ReaderDataset

        return ReaderDataset(self._sets, self._arguments(), self._transform)

    def _arguments(self) -> dict[str, Any]:
        own = {"batch_size": self._batch_size, "threads": self._threads, "visits": self._visits}
        return vars(self._order) | own

    def _settings(self) -> dict[str, Any]:
        """Files are known by their sizes, so that they may move."""
        data = derive_seed([one.file_sizes for one in self._sets])
        weights = [one.weight for one in self._sets]
        return {"data": f"{data:x}", "weights": weights, **dataclasses.asdict(self._order)}

    def _run(self, place: Place) -> Generator[Any, None, None]:
        blocks = Blocks(self._sets, self._order, place.block, self.losses.add, visits=self._visits)
        with ExitStack() as stack:
            decoding = stack.enter_context(ThreadPoolExecutor(1, "batchmate-decode"))
            transforming = ThreadPoolExecutor(self._threads, "batchmate-transform")
            stack.callback(transforming.shutdown, cancel_futures=True)
            stack.callback(blocks.stop)
            batches = self._batches(blocks, decoding, place.taken)
            if self._transform:
                transform = self._transform
                if self._visits:
                    transform = partial(_call_with_pair, transform)
                batches = _transformed(batches, transform, transforming, 2 * self._threads)
            for self._place, batch in batches:
                yield batch

    def _batches(
        self, blocks: Blocks, decoding: ThreadPoolExecutor, taken: int
    ) -> Iterator[tuple[Place, Any]]:
        order = self._order
        current, spare = (
            Buffer(order.buffer_size, shuffle=order.shuffle, visits=self._visits) for _ in range(2)
        )
        visits: list[Visits] = []
        coming = decoding.submit(blocks.fill, current)
        batch, size, place = np.empty(self._batch_size, RECORD), 0, Place()
        while start := coming.result():
            coming = decoding.submit(blocks.fill, spare)
            while copied := current.copy_to(batch[size:], taken):
                if coming.done():
                    coming.result()  # A failure does not wait for this block to be used up.
                if self._visits:
                    visits.append(current.copy_visits(taken, copied))
                size, taken = size + copied, taken + copied
                place = Place(start, taken)
                if size == len(batch):
                    yield place, (batch, _stacked(visits)) if visits else batch
                    batch, size, visits = np.empty_like(batch), 0, []
            current, spare, taken = spare, current, 0
        if size:
            yield place, (batch[:size], _stacked(visits)) if visits else batch[:size]


def _stacked(parts: list[Visits]) -> Visits:
    width = max(part.shape[1] for part in parts)
    return np.concatenate([np.pad(part, [(0, 0), (0, width - part.shape[1])]) for part in parts])


def _call_with_pair(transform: Callable[..., Any], pair: tuple[Records, Visits]) -> Any:
    return transform(*pair)


def _transformed(
    batches: Iterator[tuple[Place, Records]],
    transform: Callable[[Records], Any],
    threads: ThreadPoolExecutor,
    ahead: int,
) -> Iterator[tuple[Place, Any]]:
    pending: deque[tuple[Place, Future[Any]]] = deque()
    for place, records in batches:
        pending.append((place, threads.submit(transform, records)))
        if len(pending) > ahead:
            place, future = pending.popleft()
            yield place, future.result()
    for place, future in pending:
        yield place, future.result()


def _check_range(name: str, value: float, low: int, high: int) -> None:
    if not low <= value <= high:
        raise OptionError(f"{name} must be from {low} to {high}, got {value}")
