"""A search's root visit counts, as a chunk's line of the side file holds them.

They are one run of 16-bit little-endian numbers. Each entry has a length and then that many counts:
one for each legal move, in the order of the moves' UCI text, or none at all.
"""

import base64
import struct
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from batchmate.common.errors import DataError
from batchmate.data.binpack.chunks import Chunk, Notes
from batchmate.data.binpack.decoder import Decoder

KEY = "root_visits"
VERSION = 1
MAX_COUNT = 0xFFFF
MAX_MOVES = 416  # as on the board
USUAL_SHRINKING = 4  # bytes of numbers for each character that is stored


def pack_counts(counts: Sequence[int]) -> bytes:
    """One entry's part of the run. Counts that are too large keep their proportions."""
    if (most := max(counts, default=0)) > MAX_COUNT:
        counts = [count * MAX_COUNT // most for count in counts]
    return struct.pack(f"<{1 + len(counts)}H", len(counts), *counts)


def visit_notes(packed: bytes) -> dict[str, Any]:
    """What a chunk's `Notes.extra` must hold for these entries' counts."""
    return {KEY: {"version": VERSION, "zlib": base64.b64encode(zlib.compress(packed)).decode()}}


def visit_bytes(chunk: Chunk) -> int:
    """About how much memory the chunk's counts take once they are read."""
    note = chunk.notes.extra.get(KEY)
    return USUAL_SHRINKING * len(str(note.get("zlib"))) if isinstance(note, dict) else 0


def visit_digest(chunk: Chunk) -> int:
    """A number that tells such chunks apart, rescored or not. It is 0 for one without counts."""
    note = chunk.notes.extra.get(KEY)
    return 1 + zlib.crc32(str(note.get("zlib")).encode()) if isinstance(note, dict) else 0


def read_visits(chunk: Chunk) -> NDArray[np.uint16] | None:
    """Return the chunk's run of numbers, if it has one, having checked that it fits the entries."""
    if (note := chunk.notes.extra.get(KEY)) is None:
        return None
    where = f"{chunk.path or 'data'}: the visit counts of chunk {chunk.index + 1}"
    entries, unzipper = Decoder(chunk).count(), zlib.decompressobj()
    try:
        if note["version"] != VERSION:
            raise DataError(f"{where} need a newer Batchmate")
        packed = unzipper.decompress(base64.b64decode(note["zlib"]), 2 * (1 + MAX_MOVES) * entries)
        numbers = np.frombuffer(packed, "<u2").astype(np.uint16)
        if unzipper.eof and _count_entries(numbers.data) == entries:
            return numbers
    except (KeyError, TypeError, ValueError, zlib.error):
        pass
    raise DataError(f"{where} are damaged, or are those of other data")


def keep_visits(chunk: Chunk, keep: NDArray[np.bool_]) -> Notes:
    """The chunk's notes, with the counts of just those entries."""
    if (numbers := read_visits(chunk)) is None:
        return chunk.notes
    kept, place = [], 0
    for is_kept in keep:
        start, place = place, place + 1 + int(numbers[place])
        if is_kept:
            kept.append(numbers[start:place].astype("<u2").tobytes())
    return replace(chunk.notes, extra={**chunk.notes.extra, **visit_notes(b"".join(kept))})


def _count_entries(numbers: Sequence[int]) -> int | None:
    place = entries = 0
    while place < len(numbers) and numbers[place] <= MAX_MOVES:
        place, entries = place + 1 + numbers[place], entries + 1
    return entries if place == len(numbers) else None
