"""Which of a chunk's entries come from games that were not played to a result.

A binpack must give each entry a win, a draw or a loss. So the chunk's line of the side file lists
the runs of entries whose result means nothing, each as its first entry and the one after its last.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from batchmate.common.errors import DataError
from batchmate.data.binpack.chunks import Chunk, Notes
from batchmate.data.binpack.decoder import Decoder

KEY = "unknown_results"
VERSION = 1

Mask = NDArray[np.bool_]  # a value for each entry of a chunk


def with_unknown_results(notes: Notes, unknown: Sequence[bool] | Mask) -> Notes:
    """The notes for a chunk of which just those entries have no result."""
    extra = {key: value for key, value in notes.extra.items() if key != KEY}
    edges = np.flatnonzero(np.diff(np.asarray(unknown, bool), prepend=False, append=False))
    if len(edges):
        extra[KEY] = {"version": VERSION, "runs": edges.reshape(-1, 2).tolist()}
    return replace(notes, extra=extra)


def read_unknown_results(chunk: Chunk) -> Mask | None:
    """Returns None if every result is known."""
    if (note := chunk.notes.extra.get(KEY)) is None:
        return None
    where = f"{chunk.path or 'data'}: the unknown results of chunk {chunk.index + 1}"
    unknown = np.zeros(Decoder(chunk).count(), bool)
    try:
        if note["version"] != VERSION:
            raise DataError(f"{where} need a newer Batchmate")
        done = 0
        for first, end in note["runs"]:
            if not done <= first < end <= len(unknown):
                raise ValueError
            unknown[first:end], done = True, end
    except (KeyError, TypeError, ValueError):
        raise DataError(f"{where} are damaged, or are those of other data") from None
    return unknown if done else None
