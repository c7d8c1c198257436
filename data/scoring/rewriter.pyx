"""A chunk again, with other scores or moves and nothing else changed."""

from libc.stdint cimport int16_t, uint8_t

from batchmate.board.position cimport NO_MOVE, Move
from batchmate.data.binpack.decoder cimport Decoder
from batchmate.data.binpack.encoder cimport Encoder
from batchmate.data.binpack.entry cimport MAX_STEM_PLY, SKIP_SCORE, Entry

import numpy as np


def with_scores(chunk, const int16_t[::1] scores, const Move[::1] moves=None):
    """Return a payload of the chunk's first entries, one for each score, in the same chains.

    Each of `moves` is legal, or is NO_MOVE to keep the entry's own. A new one ends its chain.
    """
    cdef Decoder decoder = Decoder(chunk)
    cdef Encoder encoder = Encoder(split=False)
    cdef Entry entry
    cdef Py_ssize_t index = 0
    cdef bint has_moves = moves is not None
    with nogil:
        while index < scores.shape[0] and decoder.next():
            entry = decoder.cursor.entry
            entry.score = scores[index]
            if has_moves and moves[index] != NO_MOVE and entry.position.ply < MAX_STEM_PLY:
                entry.move = moves[index]
            if decoder.cursor.starts_chain:
                encoder.end_chain()
            encoder.add_entry(&entry)
            index += 1
    return b"".join(encoder.finish())


def with_skip_markers(chunk, skipped):
    """Return the chunk's payload, with the skip marker for each entry of the mask `skipped`."""
    cdef Decoder decoder = Decoder(chunk)
    cdef const uint8_t[::1] skips = skipped.view(np.uint8)
    cdef int16_t[::1] scores = np.empty(len(skips), np.int16)
    cdef Py_ssize_t index
    for index in range(len(skips)):
        decoder.next()
        scores[index] = SKIP_SCORE if skips[index] else decoder.cursor.entry.score
    return with_scores(chunk, scores)
