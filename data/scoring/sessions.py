"""Keeps every session busy, each on a thread of its own, and hands results back in order."""

import queue
import threading
from collections import deque
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from batchmate.data.scoring.tasks import Task
from batchmate.nn.session import Session

# Slices waiting for each session: enough for a GPU to run on while the caller syncs to disk.
QUEUED_SLICES = 16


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
