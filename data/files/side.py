"""The side file: JSON Lines, with a header and then a line for each chunk of its data file.

A line gives the size and CRC-32 of the chunk as stored (before compression), and its notes.
"""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from batchmate.common.errors import DataError
from batchmate.data.binpack.chunks import Notes
from batchmate.data.files.streams import FileStream

FORMAT = "batchmate-side"
VERSION = 1
MAX_CHUNK_BYTES = 1 << 30  # A mebibyte of binpack makes about forty of .plain.
HEADER_LINE = json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n"


class ChunkRecord(NamedTuple):
    size: int
    crc32: int
    notes: Notes

    def encode(self) -> bytes:
        fields = {"bytes": self.size, "crc32": self.crc32}
        notes = {"unit": self.notes.unit, "origin": self.notes.origin, **self.notes.extra}
        return json.dumps(fields | notes).encode() + b"\n"


def side_path(path: Path) -> Path:
    return path.with_name(path.name + ".side")


def read_side(path: Path) -> Iterator[ChunkRecord]:
    """Yield the lines of the side file that belongs to the data file at `path`."""
    side = side_path(path)
    lines = enumerate(io.BufferedReader(FileStream(side)), start=1)
    rows = (_parse_json(side, number, line) for number, line in lines if line.strip())
    _, header = next(rows, (1, {}))
    if header.get("format") != FORMAT:
        raise DataError(f"{side} is not a Batchmate side file")
    if header.get("version") != VERSION:
        raise DataError(f"{side} has version {header.get('version')}, and needs a newer Batchmate")
    for number, row in rows:
        size, crc32 = row.pop("bytes", None), row.pop("crc32", None)
        unit, origin = row.pop("unit", None), row.pop("origin", None)
        if not (isinstance(size, int) and 0 <= size <= MAX_CHUNK_BYTES and isinstance(crc32, int)):
            raise DataError(f"{side}: line {number} needs whole numbers for bytes and crc32")
        if not (unit is None or is_positive(unit)) or not isinstance(origin, dict | None):
            raise DataError(f"{side}: line {number} has a bad unit or origin")
        yield ChunkRecord(size, crc32, Notes(unit, origin, row))


def is_positive(number: object) -> bool:
    """And of a size that a record's 32-bit float can hold."""
    return isinstance(number, int | float) and 1e-30 < number < 1e30


def _parse_json(side: Path, number: int, line: bytes) -> tuple[int, dict[str, Any]]:
    try:
        if isinstance(row := json.loads(line), dict):
            return number, row
    except (ValueError, RecursionError):
        pass
    raise DataError(f"{side}: line {number} is not a JSON object")
