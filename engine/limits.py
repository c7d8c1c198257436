"""What a client asks of one search, before and while it runs. Importing it is cheap."""

import threading
import time
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Times are in seconds. The first limit that is reached ends the search."""

    white_clock: float | None = None
    black_clock: float | None = None
    white_increment: float = 0
    black_increment: float = 0
    moves_to_go: int | None = None
    move_time: float | None = None
    nodes: int | None = None
    depth: int | None = None
    mate: int | None = None
    analysis: bool = False  # the truth is wanted, so no book move and no temperature
    root_moves: tuple[str, ...] | None = None
    lines: int | None = None  # in place of the option MultiPV
    runners_up: int = 0  # further moves to report, which get no more effort for it
    soft_wdl: bool = False  # the network's own chances, not those fitted on the engine's games

    @property
    def is_timed(self) -> bool:
        return (self.white_clock, self.black_clock, self.move_time) != (None, None, None)

    @property
    def is_bounded(self) -> bool:
        return self.is_timed or (self.nodes, self.depth, self.mate) != (None, None, None)


class Control:
    """Lets another thread stop a search, or start its clock. Times are `time.perf_counter`'s."""

    def __init__(self, *, ponder: bool = False) -> None:
        self.clock_started_at = None if ponder else time.perf_counter()
        self.stopped_at: float | None = None
        self.changed = threading.Event()

    @property
    def pondering(self) -> bool:
        return self.clock_started_at is None

    @property
    def stopped(self) -> bool:
        return self.stopped_at is not None

    def ponder_hit(self) -> None:
        if self.pondering:
            self.clock_started_at = time.perf_counter()
            self.changed.set()

    def stop(self) -> None:
        if not self.stopped:
            self.stopped_at = time.perf_counter()
            self.changed.set()
