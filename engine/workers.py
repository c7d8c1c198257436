"""The threads that serve a search: each gathers, runs and backs up its own batch."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from batchmate.nn.session import Session
from batchmate.nn.slots import clear
from batchmate.search.search import Search

# A thread that is stuck in a batch is left behind, rather than waited for.
CLOSING_WAIT = 1.0


@dataclass(frozen=True)
class Assignment:
    search: Search
    after_batch: Callable[[], None]
    on_error: Callable[[Exception], None]


class Workers:
    """Threads live as long as their sessions, because a CUDA graph belongs to one thread."""

    def __init__(self, sessions: Sequence[Session]) -> None:
        self._wake = threading.Condition()
        self._assignment: Assignment | None = None
        self._changes = 0
        self._idle = 0
        self._closed = False
        self._threads: list[threading.Thread] = []
        try:
            # One at a time: other CUDA calls would break the capture of a graph.
            for session in sessions:
                ready: Future[None] = Future()
                thread = threading.Thread(target=self._serve, args=(session, ready), daemon=True)
                thread.start()
                self._threads.append(thread)
                ready.result()
        except BaseException:
            self.close()
            raise

    def assign(self, assignment: Assignment | None) -> None:
        with self._wake:
            self._assignment = assignment
            self._announce_change()

    def close(self) -> None:
        self._closed = True
        self.assign(None)
        for thread in self._threads:
            thread.join(CLOSING_WAIT)

    def _announce_change(self) -> None:
        with self._wake:
            self._changes += 1
            self._wake.notify_all()

    def _serve(self, session: Session, ready: Future[None]) -> None:
        try:
            session.warm_up()
        except Exception as error:
            ready.set_exception(error)
            return
        ready.set_result(None)
        while True:
            changes_seen = self._changes
            if self._closed:
                return
            if not self._run_batch(session):
                with self._wake:
                    self._idle += 1
                    if self._changes == changes_seen:
                        self._wake.wait()
                    self._idle -= 1

    def _run_batch(self, session: Session) -> bool:
        """Returns False if there is nothing to do until something changes."""
        assignment, batch = self._assignment, session.batch
        if assignment is None:
            return False
        try:
            clear(batch)
            if not assignment.search.gather(batch):
                return False
            if batch.size:
                session.run()
            assignment.search.back_up(batch)
            # A thread that goes idle just too late for this is woken after the next batch.
            if self._idle:
                self._announce_change()
            # The search may have been restarted for a new assignment since this one was read.
            (self._assignment or assignment).after_batch()
        except Exception as error:
            (self._assignment or assignment).on_error(error)
            return False
        return True
