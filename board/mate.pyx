from batchmate.board.bitboards cimport (
    ATTACKS,
    Bitboard,
    bishop_attacks,
    bit,
    pop_square,
    rook_attacks,
)
from batchmate.board.movegen cimport legal_moves
from batchmate.board.position cimport (
    BISHOP,
    KING,
    KNIGHT,
    MAX_MOVES,
    ORDINARY,
    PAWN,
    QUEEN,
    ROOK,
    attackers,
    diagonal_sliders,
    king_square,
    move_kind,
    move_origin,
    move_target,
    occupied,
    play,
    straight_sliders,
)


cdef inline Bitboard screens(const Position* position, int king) noexcept nogil:
    """The pieces that stand alone between one of the mover's sliders and the other `king`."""
    cdef Bitboard found = 0, between, snipers = position.by_color[position.mover] & (
        (ATTACKS.diagonal[king] | ATTACKS.antidiagonal[king]) & diagonal_sliders(position)
        | ATTACKS.straight[king] & straight_sliders(position))
    while snipers:
        between = ATTACKS.between[king][pop_square(&snipers)] & occupied(position)
        if not between & (between - 1):
            found |= between
    return found


cdef bint mates(const Position* position, Move move, int king) noexcept nogil:
    cdef Position after = position[0]
    cdef Move replies[MAX_MOVES]
    cdef Bitboard flights
    play(&after, move)
    if not after.checkers:
        return False
    # Most checks leave the king a square, which is much quicker to find than every reply.
    flights = ATTACKS.king[king] & ~after.by_color[after.mover]
    while flights:
        if not (attackers(&after, pop_square(&flights), occupied(&after) ^ bit(king))
                & after.by_color[position.mover]):
            return False
    return legal_moves(&after, replies) == 0


cdef int find_mate(const Position* position, const Move* moves, int count) noexcept nogil:
    cdef int index, origin, king = king_square(position, position.mover ^ 1)
    cdef Bitboard uncovering = screens(position, king)
    cdef Bitboard checks_from[6]
    checks_from[PAWN] = ATTACKS.pawn[position.mover ^ 1][king]
    checks_from[KNIGHT] = ATTACKS.knight[king]
    checks_from[BISHOP] = bishop_attacks(king, occupied(position))
    checks_from[ROOK] = rook_attacks(king, occupied(position))
    checks_from[QUEEN] = checks_from[BISHOP] | checks_from[ROOK]
    checks_from[KING] = 0
    for index in range(count):
        origin = move_origin(moves[index])
        if ((checks_from[position.type_on[origin]] >> move_target(moves[index])
             | uncovering >> origin) & 1 or move_kind(moves[index]) != ORDINARY):
            if mates(position, moves[index], king):
                return index
    return -1
