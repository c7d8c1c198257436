from libc.math cimport sqrt

from batchmate.board.bitboards cimport (
    FILE_A,
    FILE_H,
    LIGHT_SQUARES,
    WHITE,
    Bitboard,
    all_pawn_attacks,
    count_squares,
    lowest_square,
    pop_square,
)
from batchmate.board.position cimport (
    BISHOP,
    KING,
    KNIGHT,
    PAWN,
    QUEEN,
    ROOK,
    king_square,
    piece_attacks,
    pieces,
    straight_sliders,
)

# The steps are large because training squeezes high scores together.
cdef enum:
    MATING_FORCE = 300  # with the material, which is 5 pawns at least
    ROOM_STEP = 80
    EDGE_STEP = 100
    APPROACH_STEP = 35

cdef enum:
    BISHOP_AND_KNIGHT = 1200  # With every penalty, it still reads as a win.
    CORNER_STEP = 200
    CLOSING_STEP = 25
    KNIGHT_STEP = 15


cdef int force(const Position* position, int color) noexcept nogil:
    return (3 * count_squares(pieces(position, color, KNIGHT) | pieces(position, color, BISHOP))
            + 5 * count_squares(pieces(position, color, ROOK))
            + 9 * count_squares(pieces(position, color, QUEEN)))


cdef bint can_force_mate(const Position* position, int color) noexcept nogil:
    cdef Bitboard bishops = pieces(position, color, BISHOP)
    cdef int knights = count_squares(pieces(position, color, KNIGHT))
    return (straight_sliders(position) & position.by_color[color] or knights > 2
            or (bishops and knights) or (bishops & LIGHT_SQUARES and bishops & ~LIGHT_SQUARES))


cdef int room(const Position* position, int strong) noexcept nogil:
    """How many squares the weak king could walk to, if nothing else moved."""
    cdef Bitboard reached = pieces(position, strong ^ 1, KING), before = 0
    cdef Bitboard squares = position.by_color[strong] & ~position.by_type[PAWN]
    cdef Bitboard barred = all_pawn_attacks(position.by_type[PAWN], strong)
    cdef int square
    while squares:
        square = pop_square(&squares)
        barred |= piece_attacks(position.type_on[square], square, position.by_color[strong])
    while reached != before:
        before = reached
        reached |= (reached & ~FILE_A) >> 1 | (reached & ~FILE_H) << 1
        reached = (reached | reached << 8 | reached >> 8) & ~barred | before
    return count_squares(reached)


cdef int bishop_and_knight_score(const Position* position, int strong) noexcept nogil:
    """They mate only in a corner of the bishop's colour, so nothing may outweigh the way there.

    On that way the weak king has more room than in the wrong corner, and must be given it.
    """
    cdef int own = king_square(position, strong), weak = king_square(position, strong ^ 1)
    cdef int corner = weak ^ 7 if position.by_type[BISHOP] & LIGHT_SQUARES else weak
    return (BISHOP_AND_KNIGHT + CORNER_STEP * abs(7 - (corner >> 3) - (corner & 7))
            + CLOSING_STEP * (2 * steps_from_centre(weak) - 2 * rook_steps(own, weak)
                              - distance(own, weak))
            - KNIGHT_STEP * distance(lowest_square(position.by_type[KNIGHT]), weak))


cdef int mating_score(const Position* position, int strong) noexcept nogil:
    """Rises as the weak king is driven to the edge, and as the other comes near."""
    cdef int own = king_square(position, strong), weak = king_square(position, strong ^ 1)
    cdef int pawns = count_squares(position.by_type[PAWN]), defence = force(position, strong ^ 1)
    cdef int lead = force(position, strong) - defence
    if lead == 6 and position.by_type[KNIGHT] and not (pawns or defence):
        return bishop_and_knight_score(position, strong)
    cdef int progress = APPROACH_STEP * (14 - rook_steps(own, weak) - distance(own, weak) // 2)
    progress += <int>(ROOM_STEP * (8 - sqrt(room(position, strong))))
    progress += EDGE_STEP * steps_from_centre(weak)
    return MATING_FORCE + 100 * (lead + pawns) + progress // (4 if defence else 1)


cdef int mop_up_score(const Position* position) noexcept nogil:
    cdef int strong = count_squares(position.by_color[WHITE]) == 1, score
    if count_squares(position.by_color[strong ^ 1]) > 1:
        if min(count_squares(position.by_color[0]), count_squares(position.by_color[1])) > 2:
            return 0
        strong = force(position, WHITE) < force(position, WHITE ^ 1)
        if (count_squares(position.by_color[strong ^ 1]) > 2 or pieces(position, strong ^ 1, PAWN)
                or force(position, strong) - force(position, strong ^ 1) < WINNING_LEAD):
            return 0
    elif not can_force_mate(position, strong):
        return 0
    score = mating_score(position, strong)
    return score if position.mover == strong else -score
