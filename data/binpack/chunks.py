"""The chunk: the piece in which data of every format is read, mixed and written."""

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from batchmate.common.errors import DataError

MAGIC = b"BINP"
HEADER = struct.Struct("<4sI")
MAX_PAYLOAD = 100 << 20

MATE_SCORE = 32000  # less the plies to mate
SKIP_SCORE = 32002  # marks an entry that is only there to keep a chain whole
# Units to a pawn, for a job whose record gives its data no unit: Stockfish's, up to version 15.
USUAL_UNIT = 208.0


class DamageError(DataError):
    """Part of a file cannot be read. Chunks count from 1, and bytes from 0."""

    def __init__(self, path: Path | None, index: int, offset: int, reason: str) -> None:
        super().__init__(path, index, offset, reason)
        self.path, self.index, self.offset, self.reason = path, index, offset, reason
        self.lost_bytes = 0  # set by a reader that skips the damage

    def __str__(self) -> str:
        return f"{self.path or 'data'}: chunk {self.index + 1}, byte {self.offset}: {self.reason}"


OnDamage = Callable[[DamageError], None]


@dataclass(frozen=True)
class Notes:
    """What a binpack cannot say about a chunk."""

    unit: float | None = None  # score units to a pawn
    origin: Mapping[str, Any] | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)  # carried along unread

    def __bool__(self) -> bool:
        return self != Notes()


@dataclass(frozen=True)
class Chunk:
    """Whole binpack chains, and where in which file (once decompressed) they were found."""

    payload: bytes = field(repr=False)
    notes: Notes = field(default_factory=Notes)
    path: Path | None = None
    index: int = 0
    offset: int = 0

    def damage(self, payload_offset: int, reason: str) -> DamageError:
        offset = self.offset + HEADER.size + payload_offset
        return DamageError(self.path, self.index, offset, reason)
