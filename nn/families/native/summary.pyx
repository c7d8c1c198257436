from libc.stdlib cimport abs

from batchmate.board.bitboards cimport (
    LIGHT_SQUARES,
    RANK_1,
    RANK_8,
    WHITE,
    Bitboard,
    count_squares,
    flip_ranks,
    forward,
    pop_square,
)
from batchmate.board.position cimport BISHOP, KING, KNIGHT, PAWN, QUEEN, ROOK, occupied, pieces
from batchmate.nn.families.native.survey cimport Side, distance, spread_down, spread_up

# Where each group starts among a side's numbers.
cdef enum:
    MATERIAL = 0
    MOBILITY = 6
    KING_ATTACK = 11
    THREATS = 18
    PAWNS = 21
    SIDE_SIZE = 27

PER_SIDE = SIDE_SIZE

cdef int VALUES[5]
VALUES[:] = [1, 3, 3, 5, 9]


cdef void summarise(const Position* position, const Survey* survey, const MoveTally* tally,
                    float* out) noexcept nogil:
    cdef int turn, color
    for turn in range(2):
        color = position.mover ^ turn
        count_material(position, color, out + MATERIAL)
        count_mobility(&survey.sides[color], out + MOBILITY)
        count_king_attack(position, survey, color, out + KING_ATTACK)
        count_threats(position, survey, color, out + THREATS)
        count_pawns(position, survey, color, out + PAWNS)
        out += SIDE_SIZE
    out[0] = position.checkers != 0
    out[1] = tally.legal <= 2
    out[2] = min(tally.safe, 8) / 8.0
    out[3] = tally.best_gain / 400.0
    out[4] = min(tally.safe_checks, 4) / 2.0
    out[5] = tally.safe_forks > 0
    out[6] = distance(survey.sides[0].king, survey.sides[1].king) / 4.0
    out[7] = has_opposite_bishops(position)
    out[8] = distance_from_centre(survey.sides[position.mover].king) / 4.0
    out[9] = distance_from_centre(survey.sides[position.mover ^ 1].king) / 4.0


cdef inline int distance_from_centre(int square) noexcept nogil:
    return (abs(2 * (square & 7) - 7) + abs(2 * (square >> 3) - 7) - 2) // 2


cdef inline bint has_both_colors(Bitboard squares) noexcept nogil:
    return (squares & LIGHT_SQUARES != 0) & (squares & ~LIGHT_SQUARES != 0)


cdef inline bint has_opposite_bishops(const Position* position) noexcept nogil:
    cdef Bitboard bishops = position.by_type[BISHOP]
    return ((count_squares(bishops) == 2) & has_both_colors(bishops)
            & (count_squares(bishops & position.by_color[WHITE]) == 1))


cdef inline void count_material(const Position* position, int color, float* out) noexcept nogil:
    cdef int piece_type
    for piece_type in range(KING):
        out[piece_type] = (count_squares(pieces(position, color, piece_type))
                           * (VALUES[piece_type] / 4.0))
    out[5] = has_both_colors(pieces(position, color, BISHOP))


cdef inline void count_mobility(const Side* side, float* out) noexcept nogil:
    cdef int piece_type
    for piece_type in range(KNIGHT, KING):
        out[piece_type - KNIGHT] = side.mobility[piece_type] / 8.0
    out[4] = side.mobility[KING] / 4.0


cdef inline void count_king_attack(const Position* position, const Survey* survey, int color,
                                   float* out) noexcept nogil:
    cdef const Side* side = &survey.sides[color]
    cdef const Side* enemy = &survey.sides[color ^ 1]
    cdef Bitboard kings_alone = enemy.attacks_by[KING] & ~enemy.attacks_twice
    cdef int piece_type
    out[0] = side.zone_attackers / 2.0
    out[1] = side.zone_attacks / 8.0
    out[2] = count_squares(kings_alone & side.attacks) / 2.0
    cdef Bitboard safe = ~position.by_color[color] & (
        ~enemy.attacks | kings_alone & side.attacks_twice)
    for piece_type in range(KNIGHT, KING):
        out[2 + piece_type] = side.attacks_by[piece_type] & side.checks[piece_type] & safe != 0


cdef inline void count_threats(const Position* position, const Survey* survey, int color,
                               float* out) noexcept nogil:
    """The two largest gains that this side threatens, and the enemy pieces that it pins."""
    cdef const Side* side = &survey.sides[color]
    cdef const Side* enemy = &survey.sides[color ^ 1]
    cdef Bitboard left = position.by_color[color ^ 1] & side.attacks & ~position.by_type[KING]
    cdef int best = 0, second = 0, square, taker, gain
    while left:
        square = pop_square(&left)
        gain = VALUES[position.type_on[square]]
        if enemy.attacks >> square & 1:
            taker = PAWN
            while taker < QUEEN and not side.attacks_by[taker] >> square & 1:
                taker += 1
            gain -= VALUES[taker]
        second = max(second, min(best, gain))
        best = max(best, gain)
    out[0] = best / 4.0
    out[1] = second / 2.0
    out[2] = count_squares(enemy.shields & position.by_color[color ^ 1])


cdef inline void count_pawns(const Position* position, const Survey* survey, int color,
                             float* out) noexcept nogil:
    cdef Bitboard pawns = pieces(position, color, PAWN)
    cdef Bitboard closed = spread_up(spread_down(pawns))
    cdef Bitboard files = closed & RANK_1
    cdef Bitboard promotions = forward(pawns, color) & (RANK_1 | RANK_8) & ~occupied(position)
    out[0] = (count_squares(pawns) - count_squares(files)) / 2.0
    out[1] = count_squares(files & ~(files << 1 | files >> 1)) / 2.0
    out[2] = count_squares(pieces(position, color, ROOK) & ~closed) / 2.0
    out[3] = promotions & (~survey.sides[color ^ 1].attacks | survey.sides[color].attacks) != 0
    count_passers(position, survey, color, out + 4)


cdef inline void count_passers(const Position* position, const Survey* survey, int color,
                               float* out) noexcept nogil:
    """How far the passed pawns have come, and the furthest that the enemy king cannot catch."""
    cdef Bitboard left = survey.passed & position.by_color[color]
    cdef int king = survey.sides[color ^ 1].king, advance = 0, runner = 0, square, rank
    if color != WHITE:
        left, king = flip_ranks(left), king ^ 56
    while left:
        square = pop_square(&left)
        rank = square >> 3
        advance += rank * rank
        if distance(king, square | 56) - (color != position.mover) > min(7 - rank, 5):
            runner = rank
    out[0] = advance / 32.0
    out[1] = runner / 4.0
