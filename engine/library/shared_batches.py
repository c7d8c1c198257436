"""Searches of many positions at once, whose leaves fill the same batches."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, wait
from functools import partial
from typing import TypeAlias

from batchmate.board.game import Game
from batchmate.engine.limits import Control, Limits
from batchmate.engine.player import Player, playout_limit
from batchmate.engine.report import Report, game_over_report
from batchmate.engine.resources import Resources
from batchmate.nn.session import Session
from batchmate.search.batcher import (
    NODES_PER_MEGABYTE,
    BatchedSearch,
    BatchUsage,
    GameCoroutine,
    SearchQueue,
    play_games,
)

LEAST_PARALLEL = 16
# Positions read ahead for each that is being searched. Results wait in order for the slowest.
READ_AHEAD = 4
LEAST_SHARE_OF_BATCH = 1 / 4  # as a number of searches; fewer would leave it mostly empty
SHORT_SEARCH = 64  # batches

Task: TypeAlias = tuple[Game, Future[Report]]


def think_many(
    player: Player,
    games: Iterable[Game],
    limits: Limits,
    think_alone: Callable[[Game], Report],
    usage: BatchUsage | None = None,
) -> Generator[Report, None, None]:
    """A report for each game, in order, each from a fresh tree. An error ends it, in its turn.

    Searches that are timed, or too large for `Hash` to hold many, go singly to `think_alone`.
    """
    resources = player.loaded
    nodes, evaluator = playout_limit(limits, resources), resources.evaluator
    room = player.options["Hash"] // (1 + (nodes or 0) // NODES_PER_MEGABYTE)
    if limits.is_timed or nodes is None or room < LEAST_SHARE_OF_BATCH * evaluator.batch_size:
        yield from map(think_alone, games)
        return
    resources.announce()
    sessions = evaluator.sessions(evaluator.request.cores)
    parallel = min(max(evaluator.batch_size, LEAST_PARALLEL), max(room // len(sessions), 1))
    searcher = _Searcher(player, resources, limits, nodes, parallel, usage or BatchUsage())
    threads = [session.submit(partial(searcher.serve, session)) for session in sessions]
    pending: deque[Future[Report]] = deque()

    def oldest() -> Report:
        wait([pending[0], *threads], return_when="FIRST_COMPLETED")
        for thread in threads:
            if thread.done() and not pending[0].done():
                thread.result()
        return pending.popleft().result()

    try:
        for game in games:
            pending.append(Future())
            searcher.tasks.put((game, pending[-1]))
            if len(pending) >= READ_AHEAD * parallel * len(sessions):
                yield oldest()
        while pending:
            yield oldest()
    finally:
        searcher.stop.set()
        for _ in sessions:
            searcher.tasks.put(None)
        for session in sessions:
            session.close()


def sharing_pays(resources: Resources, limits: Limits) -> bool:
    """A search alone starts with small batches. That tells only if it is short and they are dear.

    With a cheap network on the CPU, turning among many trees costs more than full batches save.
    """
    evaluator, nodes = resources.evaluator, playout_limit(limits, resources)
    is_dear = evaluator.provider != "cpu" or evaluator.network.suits_a_gpu
    return is_dear and nodes is not None and nodes <= SHORT_SEARCH * evaluator.batch_size


class _SharedClock:
    """Shares a thread's time equally among the searches under way, so that theirs add up to it."""

    def __init__(self) -> None:
        self._searches, self._seconds, self._last = 0, 0.0, time.perf_counter()

    def read(self, *, joining: int) -> float:
        now = time.perf_counter()
        self._seconds += (now - self._last) / max(self._searches, 1)
        self._searches, self._last = self._searches + joining, now
        return self._seconds


class _Searcher:
    def __init__(
        self,
        player: Player,
        resources: Resources,
        limits: Limits,
        nodes: int,
        parallel: int,
        usage: BatchUsage,
    ) -> None:
        self.tasks: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self.stop = threading.Event()
        self._player, self._parameters, self._limits = player, resources.parameters, limits
        self._nodes, self._parallel, self._usage = nodes, parallel, usage

    def serve(self, session: Session) -> None:
        searches, spare = SearchQueue(session), list[BatchedSearch]()
        try:
            while (first := self.tasks.get()) and not self.stop.is_set():
                games = self._waiting(first, searches, spare)
                play_games([searches], games, self._parallel, lambda _: None, self.stop)
        finally:
            self._usage.add(searches.usage)

    def _waiting(
        self, first: Task, searches: SearchQueue, spare: list[BatchedSearch]
    ) -> Iterator[GameCoroutine[None] | None]:
        """It gives None while no task is waiting, so that the searches under way go on."""
        clock = _SharedClock()
        yield self._search(first, searches, spare, clock)
        while True:
            try:
                task = self.tasks.get_nowait()
            except queue.Empty:
                yield None
                continue
            if task is None:
                self.tasks.put(None)
            yield task and self._search(task, searches, spare, clock)

    def _search(
        self, task: Task, searches: SearchQueue, spare: list[BatchedSearch], clock: _SharedClock
    ) -> GameCoroutine[None]:
        game, outcome = task
        if not (report := game_over_report(game)):
            batched = spare.pop() if spare else searches.new_search(self._parameters, self._nodes)
            began = clock.read(joining=1)
            root = self._player.choose_root(game, self._limits, Control())
            self._player.start_search(batched.search, root, self._limits)
            yield batched
            report = self._player.report(batched.search, root, clock.read(joining=-1) - began)
            batched.search.clear()
            spare.append(batched)
        outcome.set_result(report)
