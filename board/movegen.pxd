"""Legal moves."""

from batchmate.board.position cimport Move, Position


# Writes at most MAX_MOVES moves, always in the same order, and returns how many.
cdef int legal_moves(const Position* position, Move* moves) noexcept nogil

# Takes any 16 bits, and is much cheaper than `legal_moves`.
cdef bint is_legal(const Position* position, Move move) noexcept nogil
