"""Interleaving the chunks of several data sets, and of the files in each.

Each source is due when its progress, divided by its weight, is the least. So shares are right over
any stretch, not just on average; the seed only moves a source's turn by up to one chunk.
"""

import hashlib
import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from operator import truediv
from typing import Any, NamedTuple

from batchmate.data.binpack.chunks import Chunk, OnDamage
from batchmate.data.binpack.decoder import Decoder
from batchmate.data.files.reading import ChunkFile, FileProgress
from batchmate.data.files.sets import DataSet

# With fewer chunks than this for each worker, all read every chunk and share out its chains.
LEAST_CHUNKS_TO_SHARE = 8


class DrawnChunk(NamedTuple):
    chunk: Chunk
    dataset: int
    unit: float | None
    part: int  # of the chunk's chains, this worker takes one part in `parts`
    parts: int


@dataclass(frozen=True, kw_only=True)
class Mixing:
    seed: int | None = 0  # None keeps to the order of the files' names
    cycle: bool = False
    worker: int = 0
    workers: int = 1
    on_damage: OnDamage | None = None

    def chance(self, *keys: object) -> float:
        return 0.0 if self.seed is None else derive_seed(self.seed, *keys) / 2**64


def derive_seed(*keys: object) -> int:
    """64 bits that depend on nothing but the keys, in any release of Python or NumPy."""
    return int.from_bytes(hashlib.blake2b(" ".join(map(str, keys)).encode()).digest()[:8])


class Mixer:
    def __init__(
        self, sets: Sequence[DataSet], mixing: Mixing, state: Sequence[Any] | None = None
    ) -> None:
        states = state or [None] * len(sets)
        self._sets = [_SetCursor(one, i, mixing, states[i]) for i, one in enumerate(sets)]
        self._queue = [(one.due(), one.number) for one in self._sets if not one.finished]
        heapq.heapify(self._queue)
        self.disk_bytes = 0  # read by this mixer

    @property
    def finished(self) -> bool:
        return not self._queue

    @property
    def passes(self) -> int:
        """How often every set has been read to its end."""
        return min((self._sets[number].passes for _, number in self._queue), default=0)

    def draw(self) -> list[DrawnChunk]:
        """Return the next chunk, or none or several at a file's end."""
        cursor = self._sets[heapq.heappop(self._queue)[1]]
        before = cursor.disk_bytes
        drawn = cursor.draw()
        self.disk_bytes += cursor.disk_bytes - before
        if not cursor.finished:
            heapq.heappush(self._queue, (cursor.due(), cursor.number))
        return drawn

    def state(self) -> list[Any]:
        """The place after the last `draw`, as JSON data."""
        return [cursor.state() for cursor in self._sets]


class _SetCursor:
    def __init__(
        self, dataset: DataSet, number: int, mixing: Mixing, state: dict[str, Any] | None
    ) -> None:
        self._dataset, self.number, self._mixing = dataset, number, mixing
        state = state or {}
        self.passes: int = state.get("passes", 0)
        self.disk_bytes: int = state.get("disk_bytes", 0)
        self._entries: int = state.get("entries", 0)  # estimated, and only for a weighted set
        self._has_chunks: bool = state.get("has_chunks", False)
        self._open: dict[int, ChunkFile] = {}
        self._start_pass(state.get("files", [FileProgress()] * len(dataset.files)))
        chunks = sum(map(truediv, dataset.file_sizes, dataset.chunk_sizes))
        self._chunk_size = dataset.size / max(chunks, 1)
        self._shares_chunks = chunks >= LEAST_CHUNKS_TO_SHARE * mixing.workers

    @property
    def finished(self) -> bool:
        return not self._queue

    def state(self) -> dict[str, Any]:
        return {
            "passes": self.passes,
            "disk_bytes": self.disk_bytes,
            "entries": self._entries,
            "has_chunks": self._has_chunks,
            "files": [place and list(place) for place in self._places],
        }

    def due(self) -> float:
        if self._dataset.weight:
            return self._entries / self._dataset.weight
        return self._share_done(self.disk_bytes, self._dataset.size, self._chunk_size)

    def draw(self) -> list[DrawnChunk]:
        chunks = self._read(heapq.heappop(self._queue)[1])
        self._has_chunks |= bool(chunks)
        if self._dataset.weight:
            self._entries += sum(Decoder(chunk).estimate_count() for chunk in chunks)
        if self.finished and self._mixing.cycle and self._has_chunks:
            self.passes += 1
            self._start_pass([FileProgress()] * len(self._places))
        mixing, unit, measured = self._mixing, self._dataset.unit, self._dataset.measured_unit
        part = (0, 1) if self._shares_chunks else (mixing.worker, mixing.workers)
        return [
            DrawnChunk(chunk, self.number, unit or chunk.notes.unit or measured, *part)
            for chunk in chunks
        ]

    def _start_pass(self, places: Sequence[Sequence[int] | None]) -> None:
        """A file that has ended has no place."""
        self._places = [FileProgress(*place) if place else None for place in places]
        self._queue: list[tuple[float, int]] = []
        for index, place in enumerate(self._places):
            if place:
                self._enqueue(index, place)

    def _enqueue(self, index: int, place: FileProgress) -> None:
        size, chunk_size = self._dataset.file_sizes[index], self._dataset.chunk_sizes[index]
        due = self._share_done(place.disk_bytes, size, chunk_size, index)
        heapq.heappush(self._queue, (due, index))

    def _share_done(self, done: int, size: int, chunk_size: float, *keys: int) -> float:
        size = max(size, 1)
        next_chunk = min(chunk_size, size - done % size)
        chance = self._mixing.chance(self.number, self.passes, done, *keys)
        return (done + chance * next_chunk) / size

    def _read(self, index: int) -> list[Chunk]:
        before, size = self._places[index] or FileProgress(), self._dataset.file_sizes[index]
        file = self._open.pop(index, None) or ChunkFile(
            self._dataset.files[index],
            self._mixing.on_damage,
            before,
            lambda chunk_index: self._is_ours(index + chunk_index),
        )
        chunk = next(file, None)
        if chunk and file.place.disk_bytes < size:
            self._open[index], self._places[index] = file, file.place
            self._enqueue(index, file.place)
            self.disk_bytes += file.place.disk_bytes - before.disk_bytes
            return [chunk]
        self._places[index] = None
        self.disk_bytes += size - before.disk_bytes
        return [chunk, *file] if chunk else []

    def _is_ours(self, turn: int) -> bool:
        mixing = self._mixing
        return not self._shares_chunks or (self.number + turn) % mixing.workers == mixing.worker
