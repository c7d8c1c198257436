"""One search from start to finish: the thread that asked for it keeps time and reports."""

import math
import time
from collections.abc import Callable
from concurrent.futures import Future

from batchmate.engine.clock import Budget
from batchmate.engine.limits import Control
from batchmate.engine.workers import Assignment, Workers
from batchmate.search.search import Search

FIRST_REPORT = 0.1
REPORT_INTERVAL = 0.5
STOP_GRACE = 0.03  # how long `stop` may wait for the root's own evaluation


class SearchRun:
    """Never waits for a batch once there is a move, so a slow or stalled one costs no time."""

    def __init__(self, search: Search, control: Control, budget: Budget, prune: bool) -> None:
        self._search, self._control, self._budget, self._prune = search, control, budget, prune
        self._began_at = time.perf_counter()
        self._had_move = False
        self._spent = False
        self.error: BaseException | None = None

    @property
    def playout_rate(self) -> float:
        return playout_rate(self._search, time.perf_counter() - self._began_at)

    def serve(self, workers: Workers, report: Callable[[], None]) -> None:
        """Serve the search, which has been started, until it should end."""
        next_report = self._began_at + FIRST_REPORT
        try:
            workers.assign(Assignment(self._search, self._after_batches, self._fail))
            while True:
                self._control.changed.clear()
                now, end = time.perf_counter(), self._end()
                if now >= end:
                    return
                if now >= next_report:
                    report()
                    next_report = now + REPORT_INTERVAL
                else:
                    self._control.changed.wait(min(end, next_report) - now)
        finally:
            workers.assign(None)
            self._search.halt()

    def _end(self) -> float:
        if self._search.finished or self._spent or self.error:
            return -math.inf
        if self._search.has_move:
            return moment(self._control, self._budget.deadline, grace=0)
        return moment(self._control, self._budget.last_moment, grace=STOP_GRACE)

    def _after_batches(self) -> None:
        """Runs on the workers, whose checks do not depend on the resolution of any timer."""
        if self._search.finished or self._search.has_move != self._had_move:
            self._had_move = self._search.has_move
            self._control.changed.set()
        now, started_at = time.perf_counter(), self._control.clock_started_at
        if started_at is None or not self._had_move:
            return
        lead, doubtful = self._search.lead()
        rate = self.playout_rate if self._prune else None
        if self._budget.is_spent(now - started_at, lead=lead, doubtful=doubtful, playout_rate=rate):
            self._spent = True
            self._control.changed.set()

    def _fail(self, error: BaseException) -> None:
        self.error = self.error or error
        self._control.changed.set()


def playout_rate(search: Search, seconds: float) -> float:
    """It leaves out a kept tree."""
    return (search.playouts - search.reused_playouts) / max(seconds, 1e-6)


def wait_for(future: Future[None], control: Control, allowed: float) -> None:
    """Until it is done, the search is stopped, or `allowed` seconds of the clock have passed."""
    future.add_done_callback(lambda _: control.changed.set())
    while True:
        control.changed.clear()
        left = moment(control, allowed, grace=0) - time.perf_counter()
        if future.done() or left <= 0:
            return
        control.changed.wait(None if left == math.inf else left)


def moment(control: Control, allowed: float, *, grace: float) -> float:
    """When `allowed` seconds of the clock will have passed, or `grace` after a stop."""
    started_at, stopped_at = control.clock_started_at, control.stopped_at
    return min(
        math.inf if started_at is None else started_at + allowed,
        math.inf if stopped_at is None else stopped_at + grace,
    )
