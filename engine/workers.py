"""The threads that serve a search: each gathers, runs and backs up its own batch."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from batchmate.nn.encoding.slots import clear
from batchmate.nn.session import Session
from batchmate.search.search import Search

# A thread that is stuck in a batch is left behind, rather than waited for.
CLOSING_WAIT = 1.0
# A batch has stalled once it has taken this long, and this many times as long as any before it.
STALL_SECONDS, STALL_FACTOR = 0.25, 4


@dataclass(frozen=True)
class Assignment:
    search: Search
    after_batch: Callable[[], None]
    on_error: Callable[[Exception], None]


@dataclass(eq=False)
class Worker:
    session: Session
    thread: threading.Thread | None = None
    busy_since: float = math.inf
    dismissed: bool = False


class Workers:
    """Threads live as long as their sessions, because a CUDA graph belongs to one thread."""

    def __init__(self, sessions: Sequence[Session]) -> None:
        self._wake = threading.Condition()
        self._assignment: Assignment | None = None
        self._changes = 0
        self._idle = 0
        self._closed = False
        self._slowest_batch = 0.0
        self._crew: list[Worker] = []
        self.replace(sessions)

    def replace(self, sessions: Sequence[Session]) -> None:
        """Take on new sessions, even during a search. If a warm-up fails, the old ones stay."""
        crew = [Worker(session) for session in sessions]
        try:
            # One at a time: other CUDA calls would break the capture of a graph.
            for worker in crew:
                ready: Future[None] = Future()
                worker.thread = threading.Thread(
                    target=self._serve, args=(worker, ready), daemon=True
                )
                worker.thread.start()
                ready.result()
            self._crew, crew = crew, self._crew
        finally:
            for worker in crew:
                worker.dismissed = True
            self._announce_change()

    def assign(self, assignment: Assignment | None) -> None:
        self._assignment = assignment
        self._announce_change()

    def are_stalled(self) -> bool:
        longest = time.perf_counter() - min(worker.busy_since for worker in self._crew)
        return longest > max(STALL_SECONDS, STALL_FACTOR * self._slowest_batch)

    def close(self) -> None:
        self._closed = True
        self.assign(None)
        for worker in self._crew:
            if worker.thread and worker.thread is not threading.current_thread():
                worker.thread.join(CLOSING_WAIT)

    def _announce_change(self) -> None:
        with self._wake:
            self._changes += 1
            self._wake.notify_all()

    def _serve(self, worker: Worker, ready: Future[None]) -> None:
        try:
            worker.session.warm_up()
        except Exception as error:
            ready.set_exception(error)
            return
        ready.set_result(None)
        while True:
            changes_seen = self._changes
            if self._closed or worker.dismissed:
                self._announce_change()  # Its successor may be waiting for its last batch.
                return
            worker.busy_since = time.perf_counter()
            worked = self._run_batch(worker)
            self._slowest_batch = max(self._slowest_batch, time.perf_counter() - worker.busy_since)
            worker.busy_since = math.inf
            if not worked:
                with self._wake:
                    self._idle += 1
                    if self._changes == changes_seen:
                        self._wake.wait()
                    self._idle -= 1

    def _run_batch(self, worker: Worker) -> bool:
        """Returns False if there is nothing to do until something changes."""
        assignment, batch = self._assignment, worker.session.batch
        if assignment is None:
            return False
        try:
            clear(batch)
            if not assignment.search.gather(batch):
                return False
            if batch.size:
                worker.session.run()
            assignment.search.back_up(batch)
            # A thread that goes idle just too late for this is woken after the next batch.
            if self._idle:
                self._announce_change()
            # The search may have been restarted for a new assignment since this one was read.
            (self._assignment or assignment).after_batch()
        except Exception as error:
            # A dismissed worker's failure matters only while a search waits for its leaves.
            if not worker.dismissed or assignment is self._assignment:
                (self._assignment or assignment).on_error(error)
            return False
        return True
