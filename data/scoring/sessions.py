"""Keeps every session busy, each on a thread of its own, and hands results back in order."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from typing import NamedTuple

from batchmate.data.scoring.tasks import SliceTask
from batchmate.nn.evaluator import Evaluator
from batchmate.nn.session import SessionPool

# Slices waiting for each session: enough for a GPU to run on while the caller syncs to disk.
QUEUED_SLICES = 16


class ScorerIdentity(NamedTuple):
    """All that can change an output's last digit."""

    model_sha256: str
    provider: str
    precision: str
    batch_size: int


class Scorer(ABC):
    identity: ScorerIdentity

    @abstractmethod
    def evaluated(self, tasks: Iterable[SliceTask]) -> Generator[SliceTask, None, None]:
        """Fill in each task's rows, and yield it. Closing the generator stops the work."""


class SessionScorer(Scorer):
    """Close it to end its threads."""

    def __init__(self, evaluator: Evaluator, threads: int) -> None:
        self._pool = SessionPool(evaluator.sessions(threads))
        self._most_pending = QUEUED_SLICES * len(self._pool.sessions)
        self.identity = ScorerIdentity(
            evaluator.network.digest, evaluator.provider, evaluator.precision, evaluator.batch_size
        )

    def evaluated(self, tasks: Iterable[SliceTask]) -> Generator[SliceTask, None, None]:
        pending: deque[tuple[SliceTask, Future[None]]] = deque()

        def oldest() -> SliceTask:
            pending[0][1].result()
            return pending.popleft()[0]

        try:
            for task in tasks:
                pending.append((task, self._pool.submit(task.piece.evaluate)))
                if len(pending) >= self._most_pending:
                    yield oldest()
            while pending:
                yield oldest()
        finally:
            for task, future in pending:
                future.cancel()
                task.piece.cancel()

    def close(self) -> None:
        self._pool.close()
