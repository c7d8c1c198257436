"""The order of work: which slices of which chunks, from any place in the data."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

from batchmate.data.binpack.chunks import Chunk, OnDamage
from batchmate.data.files.reading import ChunkFile
from batchmate.data.files.sets import DataSet
from batchmate.data.scoring.settings import ScoringSettings
from batchmate.data.scoring.slices import Slice, Slicer

# A slice is at least this large both ways, so that the Python work for each hardly counts.
SLICE_POSITIONS = 2048
SLICE_BATCHES = 32
# Searches shorten it, down to one batch of positions, so that a kill loses little.
SLICE_NODES = 1 << 16
# A sample is drawn from about this much of a larger set, in whole chunks, so as not to read it all.
SAMPLED_BYTES = 128 << 20


class ScoringCursor(NamedTuple):
    """Files are counted through all the data sets."""

    file: int = 0
    chunk: int = 0
    entry: int = 0


class SliceTask(NamedTuple):
    piece: Slice
    chunk: Chunk
    dataset: int
    file: int
    bytes_done: int  # of all the input, once this is done
    reaches_limit: bool  # and so is its data set's last

    @property
    def cursor_after(self) -> ScoringCursor:
        if self.piece.ends_chunk:
            return ScoringCursor(self.file, self.chunk.index + 1)
        return ScoringCursor(self.file, self.chunk.index, self.piece.start + len(self.piece.scores))


class SlicePlanner:
    """Slices, and so batches, depend on the data and the settings, but never on timing."""

    def __init__(
        self,
        sets: Sequence[DataSet],
        settings: ScoringSettings,
        batch_size: int,
        on_damage: OnDamage | None,
    ) -> None:
        self.sets, self.settings, self.on_damage = sets, settings, on_damage
        batches = max(math.ceil(SLICE_POSITIONS / batch_size), SLICE_BATCHES)
        if settings.nodes:
            batches = min(batches, math.ceil(SLICE_NODES / settings.nodes / batch_size))
        self.slice_size = batch_size * batches

    def tasks(self, start: ScoringCursor, scored: Sequence[int]) -> Iterator[SliceTask]:
        """`scored` is how many positions each data set had given by `start`."""
        taken = list(scored)
        files = [
            (dataset, path, size)
            for dataset, each in enumerate(self.sets)
            for path, size in zip(each.files, each.file_sizes, strict=True)
        ]
        bytes_before = sum(size for _, _, size in files[: start.file])
        for file, (dataset, path, size) in enumerate(files[start.file :], start.file):
            cursor = start if file == start.file else ScoringCursor(file)
            quota = self._quota(dataset, taken)
            for piece, chunk, read in self._slices(dataset, path, cursor, quota - taken[dataset]):
                taken[dataset] += len(piece.rows)
                yield SliceTask(
                    piece, chunk, dataset, file, bytes_before + read, taken[dataset] >= quota
                )
            bytes_before += size

    def _quota(self, dataset: int, taken: Sequence[int]) -> float:
        """The sets share the limit by weight, and what one leaves goes to those after it."""
        if self.settings.limit is None:
            return math.inf
        weights = [each.weight or 1 for each in self.sets[dataset:]]
        return round((self.settings.limit - sum(taken[:dataset])) * weights[0] / sum(weights))

    def _slices(
        self, dataset: int, path: Path, start: ScoringCursor, allowance: float
    ) -> Iterator[tuple[Slice, Chunk, int]]:
        if allowance <= 0:
            return
        settings, size = self.settings, self.sets[dataset].size
        chunk_share = min(max(settings.sample, SAMPLED_BYTES / max(size, 1)), 1)

        def random_for(purpose: str, index: int) -> Random:
            return Random(f"{purpose}/{settings.seed}/{start.file}/{index}")

        def is_wanted(index: int) -> bool:
            return index >= start.chunk and random_for("chunk", index).random() < chunk_share

        chunks = ChunkFile(path, self.on_damage, wanted=is_wanted)
        for chunk in chunks:
            slicer = Slicer(
                chunk,
                share=settings.sample / chunk_share,
                seed=random_for("entries", chunk.index).getrandbits(64),
                skip_filler=settings.skip_filler,
            )
            while not slicer.finished and (start.chunk, start.entry) > (
                chunk.index,
                slicer.position,
            ):
                slicer.cut(self.slice_size)
            while not slicer.finished:
                piece = slicer.cut(int(min(self.slice_size, allowance)))
                unread = len(chunk.payload) - slicer.bytes_read
                yield piece, chunk, max(chunks.place.disk_bytes - unread, 0)
                allowance -= len(piece.rows)
                if allowance <= 0:
                    return
