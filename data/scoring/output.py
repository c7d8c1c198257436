"""Rescored data on its way to disk, such that a kill at any moment can be made good.

Each output grows under a hidden name, with its side file and the new scores of the chunk in hand.
A checkpoint syncs all three and records their lengths; a later run cuts them back to those.
"""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from batchmate.common.errors import JobError
from batchmate.common.job import Job
from batchmate.data.binpack.chunks import Chunk, Notes
from batchmate.data.binpack.marks import KINDS, read_marks, with_marks
from batchmate.data.files.side import side_path
from batchmate.data.files.writing import ChunkWriter
from batchmate.data.formats.extensions import WRITABLE, extension
from batchmate.data.scoring.rewriter import with_scores

PARTS = ("data", "side", "scores")
SCORE_TYPE = np.dtype("<i2")


def names_in_folder(files: Sequence[Path]) -> list[Path]:
    """The inputs' own names; if those clash, with the folders that tell them apart."""
    names = [Path(file.name) for file in files]
    if len({name.name.casefold() for name in names}) < len(names):
        absolute = [file.parent.resolve() / file.name for file in files]
        root = os.path.commonpath([file.parent for file in absolute])
        names = [file.relative_to(root) for file in absolute]
    return [
        name if extension(name) in WRITABLE else name.with_name(f"{name.name}.binpack")
        for name in names
    ]


def part_path(job: Job, number: int, part: str) -> Path:
    return job.folder / f".{number}.{part}.partial"


def deliver(job: Job, number: int, target: Path) -> None:
    """Give a finished output its name, unless that has been done."""
    data, side, scores = (part_path(job, number, part) for part in PARTS)
    target.parent.mkdir(parents=True, exist_ok=True)
    if side.exists():
        side.replace(side_path(target))
    if data.exists() and target == job.output:
        job.publish(data)
    elif data.exists():
        data.replace(target)
    scores.unlink(missing_ok=True)


class GrowingOutput:
    def __init__(
        self,
        job: Job,
        number: int,
        target: Path,
        unit: float,
        origin: Mapping[str, object],
        lengths: Sequence[int],
    ) -> None:
        self.number, self._unit, self._origin = number, unit, origin
        paths = [part_path(job, number, part) for part in PARTS]
        for path, length in zip(paths, lengths, strict=True):
            if length and (not path.exists() or path.stat().st_size < length):
                raise JobError(f"{path} has been changed; delete {job.folder} to start again")
        self._files = list(map(open_at, paths, lengths))
        data, side, self._scores = self._files
        self._writer = ChunkWriter(target, data, side)

    def add_scores(self, scores: NDArray[np.int16]) -> None:
        self._scores.write(scores.astype(SCORE_TYPE).tobytes())

    def write_chunk(self, chunk: Chunk, *, whole: bool) -> None:
        """Write as much of it as has new scores. A checkpoint must come before any more scores."""
        length = self._scores.tell()
        self._scores.seek(0)
        scores = np.frombuffer(self._scores.read(length), SCORE_TYPE).astype(np.int16)
        self._scores.seek(0)
        origin = {**self._origin, "source": chunk.notes.origin}
        notes = Notes(self._unit, origin, chunk.notes.extra if whole else {})
        for kind in () if whole else KINDS:
            if (marked := read_marks(chunk, kind)) is not None:
                notes = with_marks(notes, kind, marked[: len(scores)])
        self._writer.write(replace(chunk, payload=with_scores(chunk, scores), notes=notes))

    def sync(self) -> list[int]:
        for file in self._files:
            file.flush()
            os.fsync(file.fileno())
        return [file.tell() for file in self._files]

    def close(self) -> None:
        for file in self._files:
            # What cannot be flushed comes after the last checkpoint, and will be done again.
            with contextlib.suppress(OSError):
                file.close()


def open_at(path: Path, length: int) -> BinaryIO:
    path.touch()
    file = path.open("r+b")
    file.truncate(length)
    file.seek(length)
    return file
