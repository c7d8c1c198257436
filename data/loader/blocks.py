"""Filling the reader's shuffle buffer, one block of records after another.

Chunks are drawn a window at a time, far more of them than the buffer could hold once decoded, and
each block takes a slice of them all. Nothing here depends on timing.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from batchmate.common.errors import DataError
from batchmate.data.binpack.chunks import OnDamage
from batchmate.data.files.sets import DataSet
from batchmate.data.files.visits import visit_bytes
from batchmate.data.loader.buffer import Buffer
from batchmate.data.loader.filters import Filters
from batchmate.data.loader.mixer import DrawnChunk, Mixer, Mixing, derive_seed
from batchmate.data.loader.window import Window

WINDOW_BYTES = 48 << 20
WINDOW_CHUNKS = 4096
# A window of little data ends after one pass, so that each entry comes once before any comes
# twice. Weights need room for the sets to repeat in.
WEIGHTED_PASSES = 16


@dataclass(frozen=True, kw_only=True)
class ReadOrder:
    """Everything but the data that decides which entries come, and in what order."""

    seed: int
    shuffle: bool
    buffer_size: int
    cycle: bool
    filters: Filters
    holdout: float
    held_out: bool
    # Version 1 knew a game by its first entry alone. It is for runs that began with it.
    holdout_version: int
    worker: int
    workers: int
    skip_bad_chunks: bool


class BlockStart(NamedTuple):
    window: int = 0
    mixer: list[Any] | None = None  # as it was before that window was drawn
    skipped: int = 0  # records of that window that earlier blocks took


class BlockFiller:
    """One thread calls `fill`; any may call `stop`."""

    def __init__(
        self,
        sets: Sequence[DataSet],
        order: ReadOrder,
        start: BlockStart,
        on_damage: OnDamage,
        *,
        visits: bool = False,
    ) -> None:
        self._order, self._next, self._visits = order, start, visits
        mixing = Mixing(
            seed=order.seed if order.shuffle else None,
            cycle=order.cycle,
            worker=order.worker,
            workers=order.workers,
            on_damage=on_damage if order.skip_bad_chunks else None,
        )
        self._mixer = Mixer(sets, mixing, start.mixer)
        passes = WEIGHTED_PASSES if sets[0].weight else 1
        self._disk_bytes_limit = max(passes * sum(one.size for one in sets), 1)
        self._window: Window | None = None
        self._last_fruitful_pass = self._mixer.passes
        self._stopped = False

    def stop(self) -> None:
        self._stopped = True
        if window := self._window:
            window.stop()

    def fill(self, buffer: Buffer) -> BlockStart | None:
        """Put the next block, which may be empty, in `buffer`. Returns None at the end."""
        start = self._next
        if start.skipped and not self._window:
            self._catch_up(buffer)
        buffer.start(self._order.buffer_size, self._seed("block", start.window, start.skipped))
        while buffer.size < buffer.limit and (window := self._current_window()):
            skipped, before = self._next.skipped, buffer.size
            window.fill(buffer)
            self._next = self._next._replace(skipped=skipped + buffer.size - before)
            if window.finished:
                self._end_window(window)
                if not skipped:  # The block holds a whole window.
                    return start
                del window  # Its chunks go before the next window's are read.
        if self._order.cycle and not buffer.size and not self._stopped:
            raise DataError("the data has no entry that can be read")
        return start if buffer.size else None

    def _catch_up(self, scratch: Buffer) -> None:
        """On resuming, decode again what earlier blocks took from the window."""
        left = self._next.skipped
        while left and (window := self._current_window()) and not window.finished:
            scratch.start(min(left, self._order.buffer_size), 0)
            window.fill(scratch)
            left -= scratch.size

    def _seed(self, *keys: object) -> int:
        return derive_seed(self._order.seed, self._order.worker, *keys)

    def _current_window(self) -> Window | None:
        if not self._window and (lanes := self._draw_lanes()):
            order = self._order
            self._window = Window(
                lanes,
                order.filters,
                holdout=order.holdout,
                held_out=order.held_out,
                holdout_version=order.holdout_version,
                shuffle=order.shuffle,
                seed=self._seed("window", self._next.window),
                visits=self._visits,
            )
        return None if self._stopped else self._window

    def _draw_lanes(self) -> list[tuple[DrawnChunk, int]]:
        """Copies of a chunk share a lane, or they would yield each entry many times in a row."""
        firsts: dict[object, DrawnChunk] = {}
        repeats: Counter[object] = Counter()
        size, count, disk_limit = 0, 0, self._mixer.disk_bytes + self._disk_bytes_limit
        while not (self._mixer.finished or self._stopped):
            for drawn in self._mixer.draw():
                chunk = drawn.chunk
                key = (drawn.dataset, chunk.path, chunk.index) if self._order.shuffle else count
                firsts.setdefault(key, drawn)
                repeats[key] += 1
                size, count = size + len(chunk.payload) + visit_bytes(chunk), count + 1
            is_full = size >= WINDOW_BYTES or count >= WINDOW_CHUNKS
            if is_full or (count and self._mixer.disk_bytes >= disk_limit):
                break
        return [(drawn, repeats[key]) for key, drawn in firsts.items()]

    def _end_window(self, window: Window) -> None:
        self._window, self._next = None, BlockStart(self._next.window + 1, self._mixer.state())
        if window.eligible:
            self._last_fruitful_pass = self._mixer.passes
        elif self._mixer.passes > self._last_fruitful_pass + 1:
            raise DataError("no entry is left by the filters, the held-out share and the workers")
