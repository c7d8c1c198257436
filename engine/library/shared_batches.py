"""Searches of many positions at once, whose leaves fill the same batches."""

import contextlib
import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, TypeAlias

from batchmate.board.game import Game
from batchmate.common.errors import BatchmateError, ModelError
from batchmate.engine.limits import Control, Limits
from batchmate.engine.player import Player, playout_limit
from batchmate.engine.report import Report, game_over_report
from batchmate.engine.resources import Resources
from batchmate.nn.encoding import slots
from batchmate.nn.evaluator import Evaluator
from batchmate.nn.session import Session, SessionThread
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
SHORT_SEARCH, SHORT_CHEAP_SEARCH = 64, 4  # batches

Task: TypeAlias = tuple[Game, Future[Report]]


def think_many(
    player: Player,
    games: Iterable[Game],
    limits: Limits,
    think_alone: Callable[[Game], Report],
    usage: BatchUsage | None = None,
) -> Generator[Report, None, None]:
    """A report for each game, in order, each from a fresh tree. An error ends it, in its turn.

    Searches that cannot share batches, or would not gain by it, go singly to `think_alone`.
    """
    resources = player.loaded
    nodes, evaluator = playout_limit(limits, resources), resources.evaluator
    nodes = None if nodes is None or limits.is_timed else max(nodes, 1)
    room = player.options["Hash"] // (1 + (nodes or 0) // NODES_PER_MEGABYTE)
    if (
        nodes is None
        or room < LEAST_SHARE_OF_BATCH * evaluator.batch_size
        or (not _is_dear(evaluator) and nodes > SHORT_CHEAP_SEARCH * evaluator.batch_size)
        or not (sessions := _borrow_sessions(resources))
    ):
        yield from map(think_alone, games)
        return
    resources.announce()
    parallel = min(max(evaluator.batch_size, LEAST_PARALLEL), max(room // len(sessions), 1))
    searcher = _Searcher(player, resources, limits, nodes, parallel, usage or BatchUsage())
    threads = [session.submit(partial(searcher.serve, session)) for session in sessions]
    pending: deque[Future[Report]] = deque()

    def oldest() -> Report:
        awaited: list[Future[Any]] = [pending[0], *threads]
        wait(awaited, return_when="FIRST_COMPLETED")
        if not pending[0].done():
            next(thread for thread in threads if thread.done()).result()
            raise BatchmateError("the engine has been closed, or given another network")
        return pending.popleft().result()

    def stop() -> None:
        searcher.stop.set()
        for _ in sessions:
            searcher.tasks.put(None)
        wait(threads)

    resources.before_closing.add(stop)
    try:
        for game in _until_failure(games, pending):
            pending.append(Future())
            searcher.tasks.put((game, pending[-1]))
            if len(pending) >= READ_AHEAD * parallel * len(sessions):
                yield oldest()
        while pending:
            yield oldest()
    finally:
        stop()
        resources.before_closing.discard(stop)
        if resources.evaluator is evaluator and not any(each.exception() for each in threads):
            resources.spare_sessions = sessions


def _borrow_sessions(resources: Resources) -> list[SessionThread]:
    """They are not the workers', so the engine stays free for other calls. A card may be full."""
    sessions, resources.spare_sessions = resources.spare_sessions, []
    with contextlib.suppress(ModelError):
        sessions = sessions or resources.evaluator.sessions(resources.evaluator.request.cores)
    for session in sessions:
        slots.clear(session.batch)
    return sessions


def _until_failure(games: Iterable[Game], pending: deque[Future[Report]]) -> Iterator[Game]:
    """A failure takes its place among the results, after those of the games before it."""
    try:
        yield from games
    except Exception as error:
        pending.append(Future())
        pending[-1].set_exception(error)


def _is_dear(evaluator: Evaluator) -> bool:
    return evaluator.provider != "cpu" or evaluator.network.suits_a_gpu


def sharing_pays(resources: Resources, limits: Limits) -> bool:
    """A search alone starts with small batches. That tells only if it is short and they are dear.

    With a cheap network on the CPU, turning among many trees costs more than full batches save.
    """
    evaluator, nodes = resources.evaluator, playout_limit(limits, resources)
    return (
        _is_dear(evaluator) and nodes is not None and nodes <= SHORT_SEARCH * evaluator.batch_size
    )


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
        searches = SearchQueue(session)
        spare: list[BatchedSearch] = []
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
