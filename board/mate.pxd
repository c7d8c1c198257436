"""Mate in one."""

from batchmate.board.position cimport Move, Position


# Returns the index of a move that mates among the position's legal `moves`, or -1.
cdef int find_mate(const Position* position, const Move* moves, int count) noexcept nogil
