"""Evaluates positions with a `.nnue` network. It is quickest when each is like the last."""

from libc.stdint cimport int16_t, int32_t

from batchmate.board.bitboards cimport Bitboard
from batchmate.board.position cimport Position

cdef enum:
    WIDTH = 1024
    BUCKETS = 8

# The pieces that one side last saw from one king square.
cdef struct View:
    int32_t material[BUCKETS]
    Bitboard pieces[2][6]

cdef struct Head:
    int16_t second[32][32]
    int16_t last[32]
    int32_t first_biases[16]
    int32_t second_biases[32]
    int32_t last_bias


cdef class Nnue:
    cdef const int16_t[:, ::1] table
    cdef const int32_t[:, ::1] material
    cdef const int16_t[:, :, ::1] first_layers
    cdef int16_t[:, ::1] sums  # of the table's rows, for each view
    cdef Head heads[BUCKETS]
    cdef View views[2 * 64]

    cdef int update_view(self, const Position* position, int color) noexcept nogil
    # The mover's score, in the network's own units.
    cdef int evaluate(self, const Position* position) noexcept nogil
