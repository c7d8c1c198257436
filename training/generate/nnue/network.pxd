"""Evaluates positions with a `.nnue` network. It is quickest when each is like the last."""

from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t

from batchmate.board.bitboards cimport Bitboard
from batchmate.board.position cimport Move, Position

cdef extern from "training/generate/nnue/kernels.h":
    enum: MAX_WIDTH "NNUE_MAX_WIDTH"

    ctypedef struct Rows "NnueRows":
        const int16_t* come[32]
        const int16_t* gone[32]
        int come_count, gone_count

    ctypedef struct Head "NnueHead":
        int32_t first_biases[16]
        int32_t second_biases[32]
        int32_t last[32]
        int32_t last_bias
        int8_t second[2][512]
        int8_t* first

    ctypedef struct Kernels "NnueKernels":
        void (*update)(int16_t*, const int16_t*, const Rows*, int, uint8_t*) noexcept nogil
        int32_t (*run_head)(const Head*, const uint8_t*, int) noexcept nogil

    Kernels nnue_kernels(int level)
    int bm_vector_level()

cdef enum:
    BUCKETS = 8
    MAX_PLY = 32

# The sum of the table's rows for these pieces, as one side sees them with its king on `king`.
cdef struct Accumulator:
    int16_t* sums
    int32_t material[BUCKETS]
    Bitboard by_type[6]
    Bitboard by_color[2]
    int king

# Where an evaluation left each side's sums. Any accumulator gives the right answer; a near one
# gives it sooner.
cdef struct Accumulators:
    Accumulator* of[2]


cdef class Nnue:
    cdef readonly int units_per_pawn
    cdef int width
    cdef const int16_t[:, ::1] table
    cdef const int32_t[:, ::1] material
    cdef int16_t[:, ::1] sums
    cdef uint8_t[:, ::1] heads
    cdef uint8_t[::1] inputs
    cdef Kernels kernels
    cdef Accumulator accumulators[2][64 + MAX_PLY]  # for each square of the king, then each ply

    # Asks for the rows that this move will need. Fetching them takes longer than adding them.
    cdef void expect(self, const Position* position, Move move) noexcept nogil

    # The mover's score, in the network's own units. At ply 0, `near` is only written. At a later
    # ply it comes in as an ancestor's, and is changed to this position's.
    cdef int evaluate(self, const Position* position, int ply, Accumulators* near) noexcept nogil
