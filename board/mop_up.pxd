"""Progress towards mate in the endings that material alone wins, where a network sees little."""

from libc.stdlib cimport abs

from batchmate.board.position cimport Position

cdef enum:
    WINNING_LEAD = 4  # in pawns' worth of pieces, as with a queen against a rook

# For mating force against a king with one piece at most, the mover's centipawns; otherwise 0. It
# sees no tactics.
cdef int mop_up_score(const Position* position) noexcept nogil

cdef int force(const Position* position, int color) noexcept nogil  # its pieces, in pawns
cdef bint can_force_mate(const Position* position, int color) noexcept nogil


cdef inline int distance(int first, int second) noexcept nogil:
    return max(abs((first >> 3) - (second >> 3)), abs((first & 7) - (second & 7)))


cdef inline int rook_steps(int first, int second) noexcept nogil:
    """The way between two squares, in single steps along ranks and files."""
    return abs((first >> 3) - (second >> 3)) + abs((first & 7) - (second & 7))


cdef inline int steps_from_centre(int square) noexcept nogil:
    return (abs(2 * (square >> 3) - 7) + abs(2 * (square & 7) - 7)) // 2 - 1
