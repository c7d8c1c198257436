from batchmate.board.bitboards cimport ATTACKS, Bitboard, bit, pop_square
from batchmate.board.movegen cimport legal_moves
from batchmate.board.position cimport (
    MAX_MOVES,
    attackers,
    diagonal_sliders,
    king_square,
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


cdef bint mates(const Position* position, Move move) noexcept nogil:
    cdef int king = king_square(position, position.mover ^ 1)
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


cdef void map_checks(const Position* position, CheckMap* checks) noexcept nogil:
    cdef int king = king_square(position, position.mover ^ 1)
    checks.uncovering = screens(position, king)
    find_checking_squares(position, position.mover, king, checks.checks_from)


cdef int find_mate(const Position* position, const Move* moves, int count) noexcept nogil:
    cdef int index
    cdef CheckMap checks
    map_checks(position, &checks)
    for index in range(count):
        if may_check(position, &checks, moves[index]) and mates(position, moves[index]):
            return index
    return -1
