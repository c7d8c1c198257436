"""Rescored data on its way to disk, such that a kill at any moment can be made good.

Each output grows under a hidden name, with its side file and the new labels of the chunk in hand.
A checkpoint syncs all three and records their lengths; a later run cuts them back to those.
"""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from batchmate.common.errors import DataError, JobError
from batchmate.common.job import Job
from batchmate.data.binpack.chunks import MAX_PAYLOAD, Chunk, Notes
from batchmate.data.binpack.encoder import Encoder
from batchmate.data.binpack.marks import GAME_STARTS, KINDS, read_marks, with_marks
from batchmate.data.files.side import side_path
from batchmate.data.files.visits import KEY, keep_visits, visit_digest
from batchmate.data.files.writing import ChunkWriter
from batchmate.data.formats.extensions import WRITABLE, extension
from batchmate.data.loader.window import game_starts
from batchmate.data.scoring.rewriter import with_scores
from batchmate.data.scoring.settings import ScoringSettings

PARTS = ("data", "side", "scores")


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
        settings: ScoringSettings,
        origin: Mapping[str, object],
        lengths: Sequence[int],
    ) -> None:
        self.number, self._settings, self._origin = number, settings, origin
        paths = [part_path(job, number, part) for part in PARTS]
        for path, length in zip(paths, lengths, strict=True):
            if length and (not path.exists() or path.stat().st_size < length):
                raise JobError(f"{path} has been changed; delete {job.folder} to start again")
        self._files = list(map(open_at, paths, lengths))
        data, side, self._labels = self._files
        self._writer = ChunkWriter(target, data, side)

    def add_labels(self, labels: NDArray[Any]) -> None:
        self._labels.write(labels.tobytes())

    def write_chunk(self, chunk: Chunk, *, whole: bool) -> None:
        """Write as much of it as has new labels. A checkpoint must come before any more labels."""
        length = self._labels.tell()
        self._labels.seek(0)
        labels = np.frombuffer(self._labels.read(length), self._settings.label_type)
        self._labels.seek(0)
        origin = {**self._origin, "source": chunk.notes.origin}
        extra = chunk.notes.extra if whole else first_entries_notes(chunk, len(labels)).extra
        notes, scores = Notes(self._settings.unit, origin, extra), labels["score"].astype(np.int16)
        if not self._settings.nodes:
            self._writer.write(replace(chunk, payload=with_scores(chunk, scores), notes=notes))
            return
        # The chains that told the games apart are about to be broken.
        notes = with_marks(notes, GAME_STARTS, game_starts(chunk)[: len(labels)])
        payload = with_scores(chunk, scores, labels["move"].astype(np.uint16))
        for part in in_usual_sizes(replace(chunk, payload=payload, notes=notes)):
            if len(part.payload) > MAX_PAYLOAD:
                raise DataError(f"{chunk.path}: chunk {chunk.index + 1} is too large for new moves")
            self._writer.write(part)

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


def first_entries_notes(chunk: Chunk, count: int) -> Notes:
    """What is known to be said of single entries. Other notes might not hold for a part."""
    visits = keep_visits(chunk, np.ones(count, bool)).extra
    notes = Notes(extra={KEY: visits[KEY]} if KEY in visits else {})
    for kind in KINDS:
        if (marked := read_marks(chunk, kind)) is not None:
            notes = with_marks(notes, kind, marked[:count])
    return notes


def in_usual_sizes(chunk: Chunk) -> list[Chunk]:
    """Cut between games. Self-play's are held out by their number in the chunk, so it stays one."""
    encoder = Encoder(split=not visit_digest(chunk), keep_counters=True)
    encoder.add_chunk(chunk)
    return encoder.finish_chunks(chunk.notes)


def open_at(path: Path, length: int) -> BinaryIO:
    path.touch()
    file = path.open("r+b")
    file.truncate(length)
    file.seek(length)
    return file
