"""Units of work as Ray tasks. Ray places them, and runs one again if its worker dies."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import ray

from batchmate.cluster.connection import RETRIES, WorkerResources, own_error, require_shared
from batchmate.common.pool import Pool, Result, Unit

RECOUNT_SECONDS = 5


def run_unit(work: Callable[[Unit], Result], unit: Unit, shared: Sequence[Path]) -> Result:
    require_shared(shared)
    return work(unit)


class TaskPool(Pool):
    def __init__(self, needs: WorkerResources, workers: int | None, shared: Sequence[Path]) -> None:
        if not workers:
            needs.require_room()
        self._needs, self._workers = needs, workers
        self._shared = [path.absolute() for path in shared]
        remote = ray.remote(num_cpus=needs.cpus, num_gpus=needs.gpus, max_retries=RETRIES)
        self._task: Any = remote(run_unit)
        self._running: set[Any] = set()
        self._room, self._recount_at = 0, time.monotonic()

    @property
    def size(self) -> int:
        """It follows the cluster as nodes join and leave."""
        if not self._workers and time.monotonic() >= self._recount_at:
            self._room = sum(self._needs.room_by_node())
            self._recount_at = time.monotonic() + RECOUNT_SECONDS
        return self._workers or self._room or 1

    def submit(self, work: Callable[[Unit], Result], unit: Unit) -> Future[Result]:
        reference = self._task.remote(work, unit, self._shared)
        self._running.add(reference)
        future: Future[Result] = Future()

        def finish(outcome: Future[Result]) -> None:
            self._running.discard(reference)
            if error := outcome.exception():
                future.set_exception(own_error(error))
            else:
                future.set_result(outcome.result())

        reference.future().add_done_callback(finish)
        return future

    def abandon(self) -> None:
        for reference in self._running.copy():
            ray.cancel(reference, force=True)


@contextmanager
def task_pool(
    needs: WorkerResources, workers: int | None, shared: Sequence[Path]
) -> Iterator[Pool]:
    pool = TaskPool(needs, workers, shared)
    try:
        yield pool
    finally:
        pool.abandon()
