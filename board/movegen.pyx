from batchmate.board.bitboards cimport (
    ATTACKS,
    EVERY_SQUARE,
    FILE_A,
    FILE_H,
    RANK_1,
    RANK_8,
    WHITE,
    Bitboard,
    bishop_attacks,
    bit,
    forward,
    lowest_square,
    pop_square,
    rook_attacks,
)
from batchmate.board.position cimport (
    CASTLING,
    EN_PASSANT,
    KING,
    KNIGHT,
    NO_SQUARE,
    ORDINARY,
    PAWN,
    PROMOTION,
    QUEEN,
    attackers,
    castled_king_square,
    castled_rook_square,
    diagonal_sliders,
    en_passant_is_safe,
    king_square,
    make_move,
    make_promotion,
    move_kind,
    move_origin,
    move_target,
    occupied,
    piece_attacks,
    pieces,
    straight_sliders,
)


cdef inline bint is_attacked(const Position* position, int square,
                             Bitboard blockers) noexcept nogil:
    return attackers(position, square, blockers) & position.by_color[position.mover ^ 1] != 0


cdef inline Move* add_moves(Move* out, int origin, Bitboard targets) noexcept nogil:
    while targets:
        out[0] = make_move(origin, pop_square(&targets), ORDINARY)
        out += 1
    return out


cdef inline Move* add_pawn_steps(Move* out, Bitboard targets, int step) noexcept nogil:
    cdef Bitboard promotions = targets & (RANK_1 | RANK_8)
    cdef int target, piece_type
    targets ^= promotions
    while targets:
        target = pop_square(&targets)
        out[0] = make_move(target - step, target, ORDINARY)
        out += 1
    while promotions:
        target = pop_square(&promotions)
        for piece_type in range(QUEEN, KNIGHT - 1, -1):
            out[0] = make_promotion(target - step, target, piece_type)
            out += 1
    return out


cdef inline Bitboard double_steps(Bitboard single_steps, int us, Bitboard empty) noexcept nogil:
    return forward(single_steps & (RANK_1 << (16 if us == WHITE else 40)), us) & empty


cdef inline Move* add_pawn_moves(const Position* position, Move* out, Bitboard pawns,
                                 Bitboard allowed) noexcept nogil:
    cdef int us = position.mover, up = 8 if us == WHITE else -8
    cdef Bitboard ahead = forward(pawns, us), empty = ~occupied(position)
    cdef Bitboard victims = position.by_color[us ^ 1] & allowed
    out = add_pawn_steps(out, (ahead & ~FILE_A) >> 1 & victims, up - 1)
    out = add_pawn_steps(out, (ahead & ~FILE_H) << 1 & victims, up + 1)
    out = add_pawn_steps(out, ahead & empty & allowed, up)
    return add_pawn_steps(out, double_steps(ahead & empty, us, empty) & allowed, 2 * up)


cdef inline Move* add_piece_moves(const Position* position, Move* out, Bitboard movers,
                                  Bitboard allowed) noexcept nogil:
    """The moves of `movers` to `allowed` squares, but for the king's and en passant."""
    cdef Bitboard everything = occupied(position), group
    cdef int origin
    out = add_pawn_moves(position, out, movers & position.by_type[PAWN], allowed)
    group = movers & position.by_type[KNIGHT]
    while group:
        origin = pop_square(&group)
        out = add_moves(out, origin, ATTACKS.knight[origin] & allowed)
    group = movers & diagonal_sliders(position)
    while group:
        origin = pop_square(&group)
        out = add_moves(out, origin, bishop_attacks(origin, everything) & allowed)
    group = movers & straight_sliders(position)
    while group:
        origin = pop_square(&group)
        out = add_moves(out, origin, rook_attacks(origin, everything) & allowed)
    return out


cdef bint can_castle(const Position* position, Move move) noexcept nogil:
    """The mover must hold the right, and not be in check."""
    cdef int king = move_origin(move), rook = move_target(move)
    cdef int king_end = castled_king_square(move), rook_end = castled_rook_square(move)
    # With the rook lifted too, as in Chess960 it may be shielding the king's last square.
    cdef Bitboard others = occupied(position) ^ bit(king) ^ bit(rook)
    cdef Bitboard king_path = ATTACKS.between[king][king_end] | bit(king_end)
    if others & (king_path | ATTACKS.between[rook][rook_end] | bit(rook_end)):
        return False
    while king_path:
        if is_attacked(position, pop_square(&king_path), others):
            return False
    return True


cdef inline Move* add_king_moves(const Position* position, Move* out, int king,
                                 Bitboard wanted) noexcept nogil:
    cdef Bitboard ours = position.by_color[position.mover]
    cdef Bitboard targets = ATTACKS.king[king] & ~ours & wanted
    cdef Bitboard rooks = 0 if position.checkers else position.castling & ours & wanted
    cdef int target
    while targets:
        target = pop_square(&targets)
        out[0] = make_move(king, target, ORDINARY)
        out += not is_attacked(position, target, occupied(position) ^ bit(king))
    while rooks:
        out[0] = make_move(king, pop_square(&rooks), CASTLING)
        out += can_castle(position, out[0])
    return out


cdef inline Move* add_en_passant(const Position* position, Move* out) noexcept nogil:
    cdef int origin, us = position.mover, target = position.en_passant
    cdef Bitboard capturers = ATTACKS.pawn[us ^ 1][target] & pieces(position, us, PAWN)
    while capturers:
        origin = pop_square(&capturers)
        out[0] = make_move(origin, target, EN_PASSANT)
        out += en_passant_is_safe(position, origin, target)
    return out


cdef int legal_moves(const Position* position, Move* moves) noexcept nogil:
    return legal_moves_to(position, EVERY_SQUARE, moves)


cdef int legal_moves_to(const Position* position, Bitboard wanted, Move* moves) noexcept nogil:
    cdef int king = king_square(position, position.mover), sniper
    cdef Bitboard ours = position.by_color[position.mover], checkers = position.checkers
    cdef Bitboard free = ours, allowed = wanted & ~ours, snipers, shield, line
    cdef Move* out = moves
    if not checkers & (checkers - 1):
        if checkers:
            allowed &= checkers | ATTACKS.between[king][lowest_square(checkers)]
        snipers = position.by_color[position.mover ^ 1] & (
            (ATTACKS.diagonal[king] | ATTACKS.antidiagonal[king]) & diagonal_sliders(position)
            | ATTACKS.straight[king] & straight_sliders(position))
        while snipers:
            sniper = pop_square(&snipers)
            line = ATTACKS.between[king][sniper]
            shield = line & occupied(position)
            if shield & ours and not shield & (shield - 1):
                free ^= shield
                out = add_piece_moves(position, out, shield, allowed & (line | bit(sniper)))
        out = add_piece_moves(position, out, free, allowed)
    if position.en_passant != NO_SQUARE:
        out = add_en_passant(position, out)
    return <int>(add_king_moves(position, out, king, wanted) - moves)


cdef inline Bitboard pawn_targets(const Position* position, int origin) noexcept nogil:
    cdef int us = position.mover
    cdef Bitboard empty = ~occupied(position), step = forward(bit(origin), us) & empty
    return (step | double_steps(step, us, empty)
            | ATTACKS.pawn[us][origin] & position.by_color[us ^ 1])


cdef bint is_legal(const Position* position, Move move) noexcept nogil:
    cdef int us = position.mover, origin = move_origin(move), target = move_target(move)
    cdef int kind = move_kind(move), moved = position.type_on[origin]
    cdef Bitboard ours = position.by_color[us], reach
    if not ours & bit(origin) or (kind != PROMOTION and move != make_move(origin, target, kind)):
        return False
    if kind == CASTLING:
        return (moved == KING and position.castling & ours & bit(target) != 0
                and not position.checkers and can_castle(position, move))
    if kind == EN_PASSANT:
        return (moved == PAWN and target == position.en_passant
                and ATTACKS.pawn[us][origin] & bit(target) != 0
                and en_passant_is_safe(position, origin, target))
    if (kind == PROMOTION) != (moved == PAWN and bit(target) & (RANK_1 | RANK_8) != 0):
        return False
    if moved == PAWN:
        reach = pawn_targets(position, origin)
    else:
        reach = piece_attacks(moved, origin, occupied(position)) & ~ours
    if not reach & bit(target):
        return False
    return not (attackers(position, target if moved == KING else king_square(position, us),
                          occupied(position) ^ bit(origin) | bit(target))
                & position.by_color[us ^ 1] & ~bit(target))
