from libc.string cimport memset

from batchmate.board.bitboards cimport (
    ATTACKS,
    BLACK,
    FILE_A,
    FILE_H,
    WHITE,
    all_pawn_attacks,
    bit,
    count_squares,
    forward,
    pop_square,
)
from batchmate.board.mate cimport find_checking_squares
from batchmate.board.position cimport (
    BISHOP,
    KING,
    KNIGHT,
    PAWN,
    QUEEN,
    ROOK,
    diagonal_sliders,
    king_square,
    occupied,
    piece_attacks,
    pieces,
    straight_sliders,
)


cdef void take_survey(const Position* position, Survey* survey) noexcept nogil:
    cdef Bitboard reach[64]
    cdef int color
    memset(survey, 0, sizeof(Survey))
    for color in range(2):
        map_attacks(position, color, &survey.sides[color], reach)
    for color in range(2):
        map_outbids(&survey.sides[color], &survey.sides[color ^ 1])
        find_checking_squares(position, color, survey.sides[color ^ 1].king,
                              survey.sides[color].checks)
        find_shields(position, color, &survey.sides[color])
        measure_mobility(position, color, survey, reach)
        survey.passed |= passed_pawns(position, color)
    survey.orientation = ((56 if position.mover == BLACK else 0)
                          | (0 if survey.sides[position.mover].king & 4 else 7))


cdef inline void add_attacks(Side* side, int piece_type, Bitboard squares) noexcept nogil:
    side.attacks_twice |= side.attacks & squares
    side.attacks |= squares
    side.attacks_by[piece_type] |= squares


cdef inline void map_attacks(const Position* position, int color, Side* side,
                             Bitboard* reach) noexcept nogil:
    cdef Bitboard blockers = occupied(position) ^ pieces(position, color ^ 1, KING)
    cdef Bitboard pawns = pieces(position, color, PAWN), left
    cdef int piece_type, square
    side.king = king_square(position, color)
    side.king_zone = ATTACKS.king[side.king] | forward(ATTACKS.king[side.king], color)
    add_attacks(side, KING, ATTACKS.king[side.king])
    add_attacks(side, PAWN, forward((pawns & ~FILE_A) >> 1, color))
    add_attacks(side, PAWN, forward((pawns & ~FILE_H) << 1, color))
    for piece_type in range(KNIGHT, KING):
        left = pieces(position, color, piece_type)
        while left:
            square = pop_square(&left)
            reach[square] = piece_attacks(piece_type, square, blockers)
            add_attacks(side, piece_type, reach[square])


cdef inline void map_outbids(Side* side, const Side* enemy) noexcept nogil:
    side.outbid[KNIGHT] = side.outbid[BISHOP] = enemy.attacks_by[PAWN]
    side.outbid[ROOK] = enemy.attacks_by[PAWN] | enemy.attacks_by[KNIGHT] | enemy.attacks_by[BISHOP]
    side.outbid[QUEEN] = side.outbid[ROOK] | enemy.attacks_by[ROOK]
    side.outbid[KING] = enemy.attacks


cdef inline void find_shields(const Position* position, int color, Side* side) noexcept nogil:
    cdef Bitboard between, snipers = position.by_color[color ^ 1] & (
        (ATTACKS.diagonal[side.king] | ATTACKS.antidiagonal[side.king]) & diagonal_sliders(position)
        | ATTACKS.straight[side.king] & straight_sliders(position))
    while snipers:
        between = ATTACKS.between[side.king][pop_square(&snipers)] & occupied(position)
        if not between & (between - 1):
            side.shields |= between


cdef inline void measure_mobility(const Position* position, int color, Survey* survey,
                                  const Bitboard* reach) noexcept nogil:
    cdef Side* side = &survey.sides[color]
    cdef const Side* enemy = &survey.sides[color ^ 1]
    cdef Bitboard own = position.by_color[color], left, safe, in_zone
    cdef int piece_type, square, count
    for piece_type in range(KNIGHT, KING):
        left = pieces(position, color, piece_type)
        safe = ~(own | unsafe_squares(survey, color, piece_type))
        while left:
            square = pop_square(&left)
            count = count_squares(reach[square] & safe)
            side.mobility[piece_type] += count
            survey.cramped |= <Bitboard>(count <= 1) << square
            in_zone = reach[square] & enemy.king_zone
            side.zone_attackers += in_zone != 0
            side.zone_attacks += count_squares(in_zone)
    side.mobility[KING] = count_squares(side.attacks_by[KING] & ~own & ~enemy.attacks)
    survey.cramped |= side.shields & own | (0 if side.mobility[KING] else bit(side.king))


cdef inline Bitboard passed_pawns(const Position* position, int color) noexcept nogil:
    cdef Bitboard enemies = pieces(position, color ^ 1, PAWN)
    cdef Bitboard stopped = forward(enemies, color ^ 1) | all_pawn_attacks(enemies, color ^ 1)
    stopped = spread_down(stopped) if color == WHITE else spread_up(stopped)
    return pieces(position, color, PAWN) & ~stopped
