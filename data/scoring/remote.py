"""Scoring on a pool of workers. They get ranges of chunks, already cut into the usual slices."""

import functools
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from batchmate.common.errors import ModelError
from batchmate.common.pool import Pool
from batchmate.data.scoring.sessions import Identity, Scorer, SessionScorer
from batchmate.data.scoring.tasks import Task
from batchmate.nn.evaluator import Evaluator

# A range is this share of what a worker has done so far. So a small job still reaches every worker,
# and a large one seldom pays for starting a task.
RANGE_SHARE = 1 / 8
LARGEST_RANGE = 1 << 20  # entries


@dataclass(frozen=True)
class Request:
    """The arguments of each worker's `Evaluator`."""

    model: Path | None
    provider: str
    precision: str
    batch_size: int
    threads: int


class PoolScorer(Scorer):
    """One worker chooses the provider, precision and batch size, and the others follow it."""

    def __init__(self, pool: Pool, request: Request) -> None:
        request = replace(request, model=request.model and request.model.absolute())
        ((_, identity),) = pool.in_order(identify, [request])
        self.identity, self._pool = identity, pool
        self._request = replace(
            request,
            provider=identity.provider,
            precision=identity.precision,
            batch_size=identity.batch_size,
        )

    def evaluated(self, tasks: Iterable[Task]) -> Generator[Task, None, None]:
        work = functools.partial(evaluate_range, self._request, self.identity.model_sha256)
        for done, answers in self._pool.in_order(work, self._ranges(tasks)):
            for task, rows in zip(done, answers, strict=True):
                task.piece.rows[:] = rows
                yield task

    def _ranges(self, tasks: Iterable[Task]) -> Iterator[list[Task]]:
        gathered: list[Task] = []
        entries = sent = 0
        for task in tasks:
            gathered.append(task)
            entries += len(task.piece.scores)
            if entries >= min(sent * RANGE_SHARE / self._pool.size, LARGEST_RANGE):
                yield gathered
                gathered, entries, sent = [], 0, sent + entries
        if gathered:
            yield gathered


def identify(request: Request) -> Identity:
    with (
        Evaluator(**vars(request)) as evaluator,
        closing(SessionScorer(evaluator, request.threads)) as scorer,
    ):
        return scorer.identity


@functools.lru_cache(maxsize=1)
def kept_scorer(request: Request, digest: str) -> SessionScorer:
    """A worker's process keeps its warm sessions from one range to the next."""
    evaluator = Evaluator(**vars(request))
    if evaluator.network.digest != digest:
        raise ModelError(f"{evaluator.network.path} is not the same file on every worker")
    return SessionScorer(evaluator, request.threads)


def evaluate_range(request: Request, digest: str, tasks: list[Task]) -> list[NDArray[Any]]:
    with closing(kept_scorer(request, digest).evaluated(tasks)) as done:
        return [task.piece.rows for task in done]
