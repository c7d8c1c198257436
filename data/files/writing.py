"""Writing chunks in any format, with their side file."""

import os
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO

import zstandard

from batchmate.common.errors import DataError
from batchmate.common.files import atomic_write
from batchmate.data.binpack.chunks import HEADER, MAGIC, Chunk
from batchmate.data.binpack.decoder import Decoder
from batchmate.data.files.side import HEADER_LINE, ChunkRecord, side_path
from batchmate.data.files.streams import is_compressed
from batchmate.data.formats.extensions import WRITABLE, entry_format, format_of


class ChunkWriter:
    """Appends to open files, in the format of `name`. Both are whole after each chunk."""

    def __init__(self, name: Path, data: IO[bytes], side: IO[bytes]) -> None:
        self.has_notes = False
        self._name, self._data, self._side = name, data, side
        self._format = None if format_of(name, WRITABLE) == ".binpack" else entry_format(name)
        self._compressor = (
            zstandard.ZstdCompressor(write_checksum=True) if is_compressed(name) else None
        )
        self._first_with_unit: Chunk | None = None
        if side.tell() == 0:
            side.write(HEADER_LINE)

    def write(self, chunk: Chunk) -> None:
        self._check_unit(chunk)
        size = crc32 = 0
        for piece in self._pieces(chunk):
            size, crc32 = size + len(piece), zlib.crc32(piece, crc32)
            self._data.write(self._compressor.compress(piece) if self._compressor else piece)
        self._side.write(ChunkRecord(size, crc32, chunk.notes).encode())
        self.has_notes |= bool(chunk.notes)

    def _pieces(self, chunk: Chunk) -> Iterator[bytes]:
        if self._format:
            yield from iter(partial(self._format.render, Decoder(chunk)), b"")
        else:
            yield HEADER.pack(MAGIC, len(chunk.payload)) + chunk.payload

    def _check_unit(self, chunk: Chunk) -> None:
        if chunk.notes.unit is None:
            return
        first = self._first_with_unit = self._first_with_unit or chunk
        if chunk.notes.unit != first.notes.unit:
            raise DataError(
                f"one file cannot hold two score units: {first.path or self._name} has "
                f"{first.notes.unit:g} to a pawn, and {chunk.path or self._name} has "
                f"{chunk.notes.unit:g}"
            )


def write_chunks(path: Path, chunks: Iterable[Chunk]) -> int:
    """Write all or nothing, with a side file if any chunk has notes. Returns how many chunks."""
    count = 0
    with atomic_write(path) as data, tempfile.TemporaryFile(dir=path.parent) as lines:
        writer = ChunkWriter(path, data, lines)
        for chunk in chunks:
            writer.write(chunk)
            count += 1
        # The side file changes first, so that no data appears without its unit; and so it must
        # wait until the data is safe from a full disk.
        data.flush()
        os.fsync(data.fileno())
        if writer.has_notes:
            lines.seek(0)
            with atomic_write(side_path(path)) as side:
                shutil.copyfileobj(lines, side)
        else:
            side_path(path).unlink(missing_ok=True)
    return count
