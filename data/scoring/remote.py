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
from batchmate.data.scoring.sessions import (
    NETWORK_ALONE,
    Scorer,
    ScorerIdentity,
    ScoringMethod,
    SessionScorer,
)
from batchmate.data.scoring.tasks import SliceTask
from batchmate.nn.evaluator import Evaluator

# A range is this share of what a worker has done so far. So a small job still reaches every worker,
# and a large one seldom pays for starting a task.
RANGE_SHARE = 1 / 8
LARGEST_RANGE = 1 << 20  # entries, times the nodes for each


@dataclass(frozen=True)
class EvaluatorArguments:
    """The arguments of each worker's `Evaluator`."""

    model: Path | None
    provider: str
    precision: str
    batch_size: int
    threads: int


class PoolScorer(Scorer):
    """One worker chooses the provider, precision and batch size, and the others follow it."""

    def __init__(
        self, pool: Pool, arguments: EvaluatorArguments, method: ScoringMethod = NETWORK_ALONE
    ) -> None:
        arguments = replace(arguments, model=arguments.model and arguments.model.absolute())
        ((_, identity),) = pool.in_order(identify, [arguments])
        self.identity, self._pool, self._method = identity, pool, method
        self._arguments = replace(
            arguments,
            provider=identity.provider,
            precision=identity.precision,
            batch_size=identity.batch_size,
        )

    def evaluated(self, tasks: Iterable[SliceTask]) -> Generator[SliceTask, None, None]:
        work = functools.partial(
            evaluate_range, self._arguments, self._method, self.identity.model_sha256
        )
        for done, answers in self._pool.in_order(work, self._ranges(tasks)):
            for task, rows in zip(done, answers, strict=True):
                task.piece.rows[:] = rows
                yield task

    def _ranges(self, tasks: Iterable[SliceTask]) -> Iterator[list[SliceTask]]:
        gathered: list[SliceTask] = []
        entries = sent = 0
        for task in tasks:
            gathered.append(task)
            entries += len(task.piece.scores) * self._method.nodes
            if entries >= min(sent * RANGE_SHARE / self._pool.size, LARGEST_RANGE):
                yield gathered
                gathered, entries, sent = [], 0, sent + entries
        if gathered:
            yield gathered


def identify(arguments: EvaluatorArguments) -> ScorerIdentity:
    with (
        Evaluator(**vars(arguments)) as evaluator,
        closing(SessionScorer(evaluator, arguments.threads)) as scorer,
    ):
        return scorer.identity


@functools.lru_cache(maxsize=1)
def kept_scorer(arguments: EvaluatorArguments, method: ScoringMethod, digest: str) -> SessionScorer:
    """A worker's process keeps its warm sessions from one range to the next."""
    evaluator = Evaluator(**vars(arguments))
    if evaluator.network.digest != digest:
        raise ModelError(f"{evaluator.network.path} is not the same file on every worker")
    return SessionScorer(evaluator, arguments.threads, method)


def evaluate_range(
    arguments: EvaluatorArguments, method: ScoringMethod, digest: str, tasks: list[SliceTask]
) -> list[NDArray[Any]]:
    with closing(kept_scorer(arguments, method, digest).evaluated(tasks)) as done:
        return [task.piece.rows for task in done]
