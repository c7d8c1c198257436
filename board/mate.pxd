"""Checks and mates in one, found without playing every move."""

from batchmate.board.bitboards cimport ATTACKS, Bitboard, bishop_attacks, rook_attacks
from batchmate.board.position cimport (
    BISHOP,
    KING,
    KNIGHT,
    ORDINARY,
    PAWN,
    QUEEN,
    ROOK,
    Move,
    Position,
    move_kind,
    move_origin,
    move_target,
    occupied,
)

cdef struct CheckMap:
    Bitboard checks_from[6]  # by piece type
    Bitboard uncovering      # pieces that stand alone between a slider and the king

cdef void map_checks(const Position* position, CheckMap* checks) noexcept nogil

cdef bint mates(const Position* position, Move move) noexcept nogil

# The index in `moves`, which are legal, of one that mates, or -1.
cdef int find_mate(const Position* position, const Move* moves, int count) noexcept nogil


cdef inline void find_checking_squares(const Position* position, int color, int enemy_king,
                                       Bitboard* by_type) noexcept nogil:
    by_type[PAWN] = ATTACKS.pawn[color ^ 1][enemy_king]
    by_type[KNIGHT] = ATTACKS.knight[enemy_king]
    by_type[BISHOP] = bishop_attacks(enemy_king, occupied(position))
    by_type[ROOK] = rook_attacks(enemy_king, occupied(position))
    by_type[QUEEN] = by_type[BISHOP] | by_type[ROOK]
    by_type[KING] = 0


cdef inline bint may_check(const Position* position, const CheckMap* checks,
                           Move move) noexcept nogil:
    """True of every check, and of few other moves."""
    cdef int origin = move_origin(move)
    return ((checks.checks_from[position.type_on[origin]] >> move_target(move)
             | checks.uncovering >> origin) & 1 or move_kind(move) != ORDINARY)
