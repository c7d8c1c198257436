"""Keeps every session busy, each on a thread of its own, and hands results back in order."""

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
    """Close it to end its threads."""

    def __init__(self, evaluator: Evaluator, threads: int) -> None:
        sessions = evaluator.sessions(threads)
        self._most_pending = QUEUED_SLICES * len(sessions)
        self._threads = ThreadPoolExecutor(len(sessions), "score")
        self._local = threading.local()
        self._warm_up(sessions)  # A GPU's session may step down there, which changes the identity.
        batch_size = min(session.batch.capacity for session in sessions)
        self.identity = Identity(
            evaluator.network.digest, evaluator.provider, evaluator.precision, batch_size
        )

    def _warm_up(self, sessions: Sequence[Session]) -> None:
        everyone = threading.Barrier(len(sessions))

        def claim(session: Session) -> None:
            everyone.wait()  # Or one thread might claim two.
            self._local.session = session
            session.warm_up()

        try:
            list(self._threads.map(claim, sessions))
        except BaseException:
            everyone.abort()
            self.close()
            raise

    def evaluated(self, tasks: Iterable[Task]) -> Generator[Task, None, None]:
        pending: deque[tuple[Task, Future[None]]] = deque()

        def evaluate(task: Task) -> None:
            task.piece.evaluate(self._local.session)

        def oldest() -> Task:
            pending[0][1].result()
            return pending.popleft()[0]

        try:
            for task in tasks:
                pending.append((task, self._threads.submit(evaluate, task)))
                if len(pending) >= self._most_pending:
                    yield oldest()
            while pending:
                yield oldest()
        finally:
            for task, future in pending:
                future.cancel()
                task.piece.cancel()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
