"""Counting what chunks hold."""

from libc.stdint cimport int64_t, uint8_t

from batchmate.board.bitboards cimport count_squares
from batchmate.board.position cimport NO_MOVE, is_capture, occupied
from batchmate.data.binpack.decoder cimport Decoder
from batchmate.data.binpack.entry cimport Entry

import numpy as np

from batchmate.data.binpack.marks import UNKNOWN_RESULTS, read_marks


cdef class EntryCounts:
    cdef readonly int64_t entries, chains, captures, checks
    # Counts, by score + 32768, by result + 1 with 3 for unknown, and by the number of pieces.
    cdef readonly object scores, results, piece_counts

    def __cinit__(self):
        self.scores, self.results, self.piece_counts = [
            np.zeros(size, np.int64) for size in (65536, 4, 33)]

    def add(self, chunk):
        cdef Decoder decoder = Decoder(chunk)
        cdef const Entry* entry = &decoder.cursor.entry
        cdef int64_t[::1] scores = self.scores, results = self.results
        cdef int64_t[::1] piece_counts = self.piece_counts
        cdef Py_ssize_t index = 0
        mask = read_marks(chunk, UNKNOWN_RESULTS)
        cdef const uint8_t[::1] unknown = b"" if mask is None else mask.view(np.uint8)
        with nogil:
            while decoder.next():
                self.entries += 1
                self.chains += decoder.cursor.starts_chain
                self.captures += entry.move != NO_MOVE and is_capture(&entry.position, entry.move)
                self.checks += entry.position.checkers != 0
                scores[entry.score + 32768] += 1
                results[3 if index < unknown.shape[0] and unknown[index] else entry.result + 1] += 1
                index += 1
                piece_counts[count_squares(occupied(&entry.position))] += 1
