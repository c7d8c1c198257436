"""What the families with 8x8 input planes and a fixed list of policy outputs have in common."""

from libc.stdint cimport uint16_t, uint64_t

from batchmate.board.bitboards cimport Bitboard, flip_ranks
from batchmate.board.position cimport Position
from batchmate.nn.batch cimport Batch


cdef class PlaneBatch(Batch):
    cdef dict buffers             # by tensor name; owns what every pointer here points to
    cdef int plane_count, policy_size
    cdef float* planes            # [slot][plane][rank][file]
    cdef float* policy            # [slot][policy_size]
    cdef uint16_t[:, ::1] labels  # [slot][move]: where each legal move's logit is in `policy`
    cdef int[::1] move_counts

    # Allocates the tensor [capacity][width]. Returns NULL if `name` is None.
    cdef float* new_output(self, object name, int width) except? NULL

    # Takes the next slot, for a position with `count` moves.
    cdef int claim(self, int count) noexcept nogil
    cdef float* planes_of(self, int slot) noexcept nogil

    # Returns False if a logit is not finite.
    cdef bint read_logits(self, int slot, float* logits) noexcept nogil


# These write one plane, and return the next.
cdef float* put_squares(float* plane, Bitboard squares) noexcept nogil
cdef float* put_value(float* plane, float value) noexcept nogil

# A cache key for networks that see history. With all of it in the key nothing would transpose, so
# only what changes their opinion much goes in: repetitions, and the 50-move count in tens of plies.
cdef uint64_t history_key(const Position* position, int repetitions) noexcept nogil


cdef inline Bitboard seen_by(int color, Bitboard squares) noexcept nogil:
    return flip_ranks(squares) if color else squares
