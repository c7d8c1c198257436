from batchmate.board.bitboards cimport Bitboard, bishop_attacks, bit, lowest_square, rook_attacks
from batchmate.board.position cimport (
    CASTLING,
    EN_PASSANT,
    KING,
    MAX_PIECES,
    PAWN,
    PROMOTION,
    attackers,
    diagonal_sliders,
    move_kind,
    move_origin,
    move_target,
    occupied,
    promoted_type,
    straight_sliders,
)

cdef int VALUES[7]
VALUES[:] = [100, 300, 300, 500, 900, 0, 0]


cdef int exchange_value(const Position* position, Move move) noexcept nogil:
    cdef int target = move_target(move), kind = move_kind(move), side = position.mover ^ 1
    cdef int on_target = position.type_on[move_origin(move)], taker, depth = 0
    cdef Bitboard remaining = occupied(position) ^ bit(move_origin(move)), takers, own
    cdef int gains[2 * MAX_PIECES]
    if kind == CASTLING:
        return 0
    gains[0] = VALUES[position.type_on[target]]
    if kind == EN_PASSANT:
        gains[0] = VALUES[PAWN]
        remaining ^= bit(target ^ 8)
    elif kind == PROMOTION:
        on_target = promoted_type(move)
        gains[0] += VALUES[on_target] - VALUES[PAWN]

    takers = attackers(position, target, remaining) & remaining
    while takers & position.by_color[side]:
        own = takers & position.by_color[side]
        taker = PAWN
        while not own & position.by_type[taker]:
            taker += 1
        remaining ^= bit(lowest_square(own & position.by_type[taker]))
        takers = remaining & (takers
                              | bishop_attacks(target, remaining) & diagonal_sliders(position)
                              | rook_attacks(target, remaining) & straight_sliders(position))
        side ^= 1
        if taker == KING and takers & position.by_color[side]:
            break
        depth += 1
        gains[depth] = VALUES[on_target] - gains[depth - 1]
        on_target = taker
    while depth:
        gains[depth - 1] = min(gains[depth - 1], -gains[depth])
        depth -= 1
    return gains[0]
