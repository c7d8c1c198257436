"""Checks and mates in one, found without playing every move."""

from batchmate.board.bitboards cimport Bitboard
from batchmate.board.position cimport ORDINARY, Move, Position, move_kind, move_origin, move_target

cdef struct CheckMap:
    Bitboard checks_from[6]  # by piece type
    Bitboard uncovering      # pieces that stand alone between a slider and the king

cdef void map_checks(const Position* position, CheckMap* checks) noexcept nogil

cdef bint mates(const Position* position, Move move) noexcept nogil

# The index in `moves`, which are legal, of one that mates, or -1.
cdef int find_mate(const Position* position, const Move* moves, int count) noexcept nogil


cdef inline bint may_check(const Position* position, const CheckMap* checks,
                           Move move) noexcept nogil:
    """True of every check, and of few other moves."""
    cdef int origin = move_origin(move)
    return ((checks.checks_from[position.type_on[origin]] >> move_target(move)
             | checks.uncovering >> origin) & 1 or move_kind(move) != ORDINARY)
