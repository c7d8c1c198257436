"""Keeps every session busy, each on a thread of its own, and hands results back in order."""

import queue
import threading
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from batchmate.data.scoring.tasks import Task
from batchmate.nn.evaluator import Evaluator
from batchmate.nn.session import Session

# Slices waiting for each session: enough for a GPU to run on while the caller syncs to disk.
QUEUED_SLICES = 16


class Identity(NamedTuple):
    """All that can change an output's last digit."""

    model_sha256: str
    provider: str
    precision: str
    batch_size: int


class Scorer(ABC):
    identity: Identity

    @abstractmethod
    def evaluated(self, tasks: Iterable[Task]) -> Generator[Task, None, None]:
        """Fill in each task's rows, and yield it. Closing the generator stops the work."""


class SessionScorer(Scorer):
    def __init__(self, evaluator: Evaluator, threads: int) -> None:
        self._sessions = evaluator.sessions(threads)
        batch_size = min(session.batch.capacity for session in self._sessions)
        self.identity = Identity(
            evaluator.network.digest, evaluator.provider, evaluator.precision, batch_size
        )

    def evaluated(self, tasks: Iterable[Task]) -> Generator[Task, None, None]:
        return evaluated(tasks, self._sessions)


def evaluated(tasks: Iterable[Task], sessions: Sequence[Session]) -> Generator[Task, None, None]:
    """Closing the generator ends the threads within a batch."""
    unclaimed: queue.SimpleQueue[Session] = queue.SimpleQueue()
    for session in sessions:
        unclaimed.put(session)
    local = threading.local()

    def evaluate(task: Task) -> None:
        if not hasattr(local, "session"):
            local.session = unclaimed.get()
            local.session.warm_up()
        task.piece.evaluate(local.session)

    pending: deque[tuple[Task, Future[None]]] = deque()

    def oldest() -> Task:
        pending[0][1].result()
        return pending.popleft()[0]

    pool = ThreadPoolExecutor(len(sessions), "score")
    try:
        for task in tasks:
            pending.append((task, pool.submit(evaluate, task)))
            if len(pending) >= QUEUED_SLICES * len(sessions):
                yield oldest()
        while pending:
            yield oldest()
    finally:
        for task, _ in pending:
            task.piece.cancel()
        pool.shutdown(cancel_futures=True)
