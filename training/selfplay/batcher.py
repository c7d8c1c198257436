"""Many games on one thread, whose searches fill the same batches."""

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

from batchmate.nn.encoding.slots import clear
from batchmate.nn.session import Session
from batchmate.search.search import Search
from batchmate.training.selfplay.batch_slice import Overflow, Share

NODES_PER_MEGABYTE = 500  # of one move. It leaves room for the tree that is kept, and the cache.

Result = TypeVar("Result")


class Seat(NamedTuple):
    """A search, and the way from it to one network."""

    search: Search
    share: Share
    queue: "Queue"


# A game in progress. It starts a seat's search, yields the seat, and goes on once that is done.
Script: TypeAlias = Generator[Seat, None, Result]
Turn: TypeAlias = tuple[Seat, Script[Any]]


@dataclass
class Usage:
    evaluations: int = 0
    slots: int = 0  # what the batches that were run could have held

    def add(self, other: "Usage") -> None:
        self.evaluations += other.evaluations
        self.slots += other.slots


class Queue:
    """The searches that take turns at one session."""

    def __init__(self, session: Session) -> None:
        self.usage = Usage()
        self.ready: deque[Turn] = deque()
        self._session, self._overflow = session, Overflow()
        self._in_batch: list[Turn] = []

    def new_seat(self, parameters: dict[str, float], nodes: int) -> Seat:
        search = Search(1 + nodes // NODES_PER_MEGABYTE, parameters)
        return Seat(search, Share(self._session.batch, self._overflow), self)

    def fill(self, go_on: Callable[[Script[Any]], None]) -> None:
        """Gather until the batch is full or no search is ready. Finished ones go to `go_on`."""
        batch, ready = self._session.batch, self.ready
        while ready and batch.size < batch.capacity:
            (search, share, _), script = turn = ready.popleft()
            share.empty()
            if not search.gather(share):
                go_on(script)
            elif share.size:
                self._in_batch.append(turn)
            else:  # The cache and the rules had all the answers.
                search.back_up(share)
                ready.appendleft(turn)

    def run(self) -> None:
        batch, turns = self._session.batch, self._in_batch
        if not turns:
            return
        self._session.run()
        self.usage.evaluations += batch.size
        self.usage.slots += batch.capacity
        last = turns[-1][0].share
        self._in_batch = [turns.pop()] if last.waiting else []
        for (search, share, _), _ in turns:
            search.back_up(share)
        self.ready.extend(turns)
        if last.waiting:
            last.carry_over()
        else:
            clear(batch)


def play_table(
    queues: Sequence[Queue],
    scripts: Iterator[Script[Result]],
    parallel: int,
    deliver: Callable[[Result], None],
    stop: threading.Event,
) -> None:
    """Keep `parallel` games going until all are over, or until `stop` is set."""
    playing = 0

    def go_on(script: Script[Result]) -> None:
        nonlocal playing
        try:
            seat = next(script)
        except StopIteration as end:
            playing -= 1
            deliver(end.value)
        else:
            seat.queue.ready.append((seat, script))

    while not stop.is_set():
        while playing < parallel and (script := next(scripts, None)):
            playing += 1
            go_on(script)
        if not playing:
            return
        for queue in queues:
            queue.fill(go_on)
            if stop.is_set():
                return
            queue.run()
