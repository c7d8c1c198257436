"""Keeps every session busy, each on a thread of its own, and hands results back in order."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from batchmate.data.scoring.slices import Slice
from batchmate.data.scoring.tasks import SliceTask
from batchmate.nn.evaluator import Evaluator
from batchmate.nn.network import Network
from batchmate.nn.session import Session, SessionPool

# Slices waiting for each session: enough for a GPU to run on while the caller syncs to disk.
QUEUED_SLICES = 16


class ScorerIdentity(NamedTuple):
    """All that can change an output's last digit."""

    model_sha256: str
    provider: str
    precision: str
    batch_size: int


@dataclass(frozen=True)
class ScoringMethod:
    """How a slice's rows are filled in: by the network alone, unless a subclass searches."""

    nodes: int = 1  # for each position

    def fill(self, network: Network, piece: Slice, session: Session) -> None:
        piece.evaluate(session)


NETWORK_ALONE = ScoringMethod()


class Scorer(ABC):
    identity: ScorerIdentity

    @abstractmethod
    def evaluated(self, tasks: Iterable[SliceTask]) -> Generator[SliceTask, None, None]:
        """Fill in each task's rows, and yield it. Closing the generator stops the work."""


class SessionScorer(Scorer):
    """Close it to end its threads."""

    def __init__(
        self, evaluator: Evaluator, threads: int, method: ScoringMethod = NETWORK_ALONE
    ) -> None:
        self._fill = partial(method.fill, evaluator.network)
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
                pending.append((task, self._pool.submit(partial(self._fill, task.piece))))
                if len(pending) >= self._most_pending:
                    yield oldest()
            while pending:
                yield oldest()
        finally:
            for task, future in pending:
                future.cancel()
                task.piece.cancelled.set()

    def close(self) -> None:
        self._pool.close()
