"""Reading a file of any format as chunks."""

from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from batchmate.data.binpack.chunks import MAGIC, Chunk, OnDamage
from batchmate.data.binpack.framing import binpack_chunks
from batchmate.data.files.side import side_path
from batchmate.data.files.side_reader import chunks_by_side_file
from batchmate.data.files.source import ChunkSource
from batchmate.data.formats.extensions import format_of, is_seekable
from batchmate.data.formats.parsing import parsed_chunks

SIGNATURES = {MAGIC: ".binpack", b"\x28\xb5\x2f\xfd": ".zst", b"fen ": ".plain"}


class FileProgress(NamedTuple):
    """How far a file has been read."""

    chunks_taken: int = 0
    chunks_passed: int = 0  # the damaged and the unwanted too
    disk_bytes: int = 0


def read_chunks(path: Path, on_damage: OnDamage | None = None) -> Iterator[Chunk]:
    """Yield a file's chunks, checked against its side file.

    Damage raises DamageError, here or when the chunk is decoded. Given `on_damage`, every chunk is
    decoded first, and what is damaged is reported to it and left out.
    """
    return ChunkFile(path, on_damage)


class ChunkFile(Iterator[Chunk]):
    """`read_chunks` for those who go on from a `place`, or want only some chunks, by index."""

    def __init__(
        self,
        path: Path,
        on_damage: OnDamage | None = None,
        place: FileProgress | None = None,
        wanted: Callable[[int], bool] = lambda index: True,
    ) -> None:
        self.source = ChunkSource(path, on_damage, wanted)
        self._chunks = filter(lambda chunk: wanted(chunk.index), _chunks(self.source))
        self._taken = 0
        if place and is_seekable(path):
            self._taken, self.source.index = place.chunks_taken, place.chunks_passed
            self.source.stream.drop(place.disk_bytes)
        elif place:
            for _ in islice(self, place.chunks_taken):
                pass

    def __next__(self) -> Chunk:
        chunk = next(self._chunks)
        self._taken += 1
        return chunk

    @property
    def place(self) -> FileProgress:
        return FileProgress(self._taken, self.source.index, self.source.stream.disk_bytes_used)


def _chunks(source: ChunkSource) -> Iterator[Chunk]:
    name_says = format_of(source.path)
    if source.stream.offset == 0 and (reason := _why_unreadable(source, name_says)):
        source.skip(source.damage(reason), source.path.stat().st_size)
        return
    if name_says == ".pgn":
        from batchmate.data.formats.pgn import pgn_chunks  # python-chess is slow to import.

        yield from pgn_chunks(source)
    elif side_path(source.path).exists():
        yield from chunks_by_side_file(source)
    elif name_says == ".binpack":
        yield from binpack_chunks(source)
    else:
        yield from parsed_chunks(source)
    source.check_end()


def _why_unreadable(source: ChunkSource, name_says: str) -> str | None:
    start = bytes(source.stream.peek(4))
    if not start and not source.stream.fault:
        return "the file is empty"
    content_says = SIGNATURES.get(start, name_says)
    if content_says != name_says:
        return f"the file is a {content_says}, but its name does not say so"
    return None
