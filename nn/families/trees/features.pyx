from libc.string cimport memset

from batchmate.board.bitboards cimport (
    FILE_A,
    FILE_H,
    LIGHT_SQUARES,
    RANK_1,
    WHITE,
    Bitboard,
    all_pawn_attacks,
    bit,
    count_squares,
    flip_ranks,
    highest_square,
    pop_square,
)
from batchmate.board.exchange cimport exchange_value
from batchmate.board.position cimport (
    BISHOP,
    KING,
    KNIGHT,
    PAWN,
    PROMOTION,
    QUEEN,
    ROOK,
    is_capture,
    move_kind,
    move_origin,
    move_target,
    pieces,
    promoted_type,
)
from batchmate.nn.families.native.survey cimport (
    Side,
    Survey,
    distance,
    spread_down,
    spread_up,
    take_survey,
    unsafe_squares,
)

# What is counted for each side. A tree cannot subtract, so it is given each as the mover's lead,
# and those from PIECE_MATERIAL on for both sides as well.
cdef enum:
    MATERIAL, PAWNS, KNIGHTS, BISHOPS, ROOKS, QUEENS, BISHOP_PAIR
    KNIGHT_MOBILITY, BISHOP_MOBILITY, ROOK_MOBILITY, QUEEN_MOBILITY, MOBILITY
    SPACE, CENTRAL_MINORS, OPEN_ROOKS, KING_CENTRALITY
    DOUBLED, ISOLATED, SUPPORTED, PASSED, PAWN_ADVANCE
    PIECE_MATERIAL, ENDANGERED, WORST_DANGER, PINNED, PASSER_RANK, PASSER_ESCORT
    KING_ATTACKERS, KING_ATTACKS, SAFE_CHECKS, SHELTER, KING_MOVES
    TERMS

cdef enum:
    MATERIAL_AFTER_EXCHANGE, PAWN_COUNT, OPPOSITE_BISHOPS, LEGAL_MOVES, BEST_EXCHANGE, IN_CHECK
    SINGLES

_TERMS = {
    "material": "material, pawn, knight, bishop, rook, queen, bishop pair",
    "mobility": "knight mobility, bishop mobility, rook mobility, queen mobility, mobility, space, "
                "central minor piece, open rook, king centrality",
    "pawn structure": "doubled pawn, isolated pawn, supported pawn, passed pawn, pawn advance",
}
_PAIRED_TERMS = {
    "material": "piece material",
    "threats": "endangered pieces, worst danger, pinned pieces",
    "pawn structure": "passer rank, passer escort",
    "king safety": "king attackers, king zone attacks, safe checks, king shelter, king moves",
}
_SINGLES = {
    "material": "material after exchange, pawns on the board, opposite bishops",
    "mobility": "legal moves",
    "threats": "best exchange",
    "king safety": "in check",
}
GROUPS, FEATURES = zip(*[
    (group, form.format(name))
    for form, table in (("{} lead", _TERMS), ("{} lead", _PAIRED_TERMS), ("our {}", _PAIRED_TERMS),
                        ("their {}", _PAIRED_TERMS), ("{}", _SINGLES))
    for group, names in table.items()
    for name in names.split(", ")
])

cdef int PAWNS_WORTH[6]
PAWNS_WORTH[:] = [1, 3, 3, 5, 9, 0]
cdef Bitboard FAR_HALF = 0xFFFFFFFF00000000ULL
cdef Bitboard WIDE_CENTRE = 0x00003C3C3C3C0000ULL

# The prior, in logits. An exchange counts in pawns, between the two limits.
cdef float PER_PAWN = 0.9, WORST_EXCHANGE = -2.5, BEST_EXCHANGE_COUNTED = 4
cdef float FOR_CAPTURE = 0.8, FOR_CHECK = 0.8, FOR_ESCAPE = 1.5, FOR_UNDERPROMOTION = -5


cdef void describe(const Position* position, const Move* moves, int count, float* features,
                   float* logits) noexcept nogil:
    cdef Survey survey
    cdef int ours[<int>TERMS]
    cdef int theirs[<int>TERMS]
    cdef int term, best_exchange, paired = TERMS - PIECE_MATERIAL
    cdef float* singles = features + <int>TERMS + 2 * paired
    take_survey(position, &survey)
    count_terms(position, &survey, position.mover, ours)
    count_terms(position, &survey, position.mover ^ 1, theirs)
    for term in range(TERMS):
        features[term] = ours[term] - theirs[term]
    for term in range(paired):
        features[TERMS + term] = ours[PIECE_MATERIAL + term]
        features[TERMS + paired + term] = theirs[PIECE_MATERIAL + term]
    best_exchange = rate_moves(position, &survey, moves, count, logits) // 100
    singles[<int>MATERIAL_AFTER_EXCHANGE] = features[<int>MATERIAL] + best_exchange
    singles[<int>PAWN_COUNT] = count_squares(position.by_type[PAWN])
    singles[<int>OPPOSITE_BISHOPS] = (
        ours[<int>BISHOPS] == theirs[<int>BISHOPS] == 1
        and count_squares(position.by_type[BISHOP] & LIGHT_SQUARES) == 1)
    singles[<int>LEGAL_MOVES] = count
    singles[<int>BEST_EXCHANGE] = best_exchange
    singles[<int>IN_CHECK] = position.checkers != 0
    for term in range(TERMS + 2 * paired + SINGLES):
        features[term] = max(-127, min(features[term], 127))


cdef int rate_moves(const Position* position, const Survey* survey, const Move* moves, int count,
                    float* logits) noexcept nogil:
    """Returns the most that a move wins by exchange, or 0."""
    cdef const Side* side = &survey.sides[position.mover]
    cdef Bitboard in_danger = endangered(position, survey, position.mover)
    cdef int index, gain, origin, best = 0
    cdef Move move
    for index in range(count):
        move, origin = moves[index], move_origin(moves[index])
        gain = exchange_value(position, move)
        best = max(best, gain)
        logits[index] = (
            PER_PAWN * max(WORST_EXCHANGE, min(gain / <float>100, BEST_EXCHANGE_COUNTED))
            + FOR_CAPTURE * is_capture(position, move)
            + FOR_CHECK * (side.checks[position.type_on[origin]] >> move_target(move) & 1)
            + FOR_ESCAPE * (gain >= 0 and in_danger & bit(origin) != 0)
            + FOR_UNDERPROMOTION * (move_kind(move) == PROMOTION and promoted_type(move) != QUEEN))
    return best


cdef Bitboard endangered(const Position* position, const Survey* survey, int color) noexcept nogil:
    """The pieces and pawns that are attacked, and either undefended or dearer than an attacker."""
    cdef const Side* side = &survey.sides[color]
    cdef Bitboard undefended = survey.sides[color ^ 1].attacks & ~side.attacks, found = 0
    cdef int piece_type
    for piece_type in range(KING):
        found |= pieces(position, color, piece_type) & (undefended | side.outbid[piece_type])
    return found


cdef void count_terms(const Position* position, const Survey* survey, int color,
                      int* terms) noexcept nogil:
    memset(terms, 0, TERMS * sizeof(int))
    count_pieces(position, survey, color, terms)
    count_activity(position, survey, color, terms)
    count_pawns(position, survey, color, terms)
    count_king_safety(position, survey, color, terms)


cdef inline void count_pieces(const Position* position, const Survey* survey, int color,
                              int* terms) noexcept nogil:
    cdef Bitboard in_danger = endangered(position, survey, color), own
    cdef int piece_type
    for piece_type in range(KING):
        own = pieces(position, color, piece_type)
        terms[PAWNS + piece_type] = count_squares(own)
        terms[<int>MATERIAL] += PAWNS_WORTH[piece_type] * count_squares(own)
        if own & in_danger:
            terms[<int>WORST_DANGER] = PAWNS_WORTH[piece_type]
    own = pieces(position, color, BISHOP)
    terms[<int>BISHOP_PAIR] = own & LIGHT_SQUARES != 0 and own & ~LIGHT_SQUARES != 0
    terms[<int>PIECE_MATERIAL] = terms[<int>MATERIAL] - terms[<int>PAWNS]
    terms[<int>ENDANGERED] = count_squares(in_danger)
    terms[<int>PINNED] = count_squares(survey.sides[color].shields & position.by_color[color])


cdef inline void count_activity(const Position* position, const Survey* survey, int color,
                                int* terms) noexcept nogil:
    cdef const Side* side = &survey.sides[color]
    cdef Bitboard minors = pieces(position, color, KNIGHT) | pieces(position, color, BISHOP)
    cdef Bitboard pawn_files = whole_files(pieces(position, color, PAWN))
    cdef int piece_type, file = side.king & 7, rank = side.king >> 3
    for piece_type in range(KNIGHT, KING):
        terms[KNIGHT_MOBILITY + piece_type - KNIGHT] = side.mobility[piece_type]
        terms[<int>MOBILITY] += side.mobility[piece_type]
    terms[<int>SPACE] = count_squares(seen_by(color, side.attacks) & FAR_HALF)
    terms[<int>CENTRAL_MINORS] = count_squares(minors & WIDE_CENTRE)
    terms[<int>OPEN_ROOKS] = count_squares(pieces(position, color, ROOK) & ~pawn_files)
    terms[<int>KING_CENTRALITY] = min(file, 7 - file) + min(rank, 7 - rank)


cdef inline void count_pawns(const Position* position, const Survey* survey, int color,
                             int* terms) noexcept nogil:
    cdef Bitboard pawns = seen_by(color, pieces(position, color, PAWN)), left = pawns
    cdef Bitboard passed = pawns & seen_by(color, survey.passed), files = whole_files(pawns)
    cdef int leader, flip = 0 if color == WHITE else 56
    terms[<int>DOUBLED] = count_squares(pawns) - count_squares(files & RANK_1)
    terms[<int>ISOLATED] = count_squares(pawns & ~((files & ~FILE_A) >> 1 | (files & ~FILE_H) << 1))
    terms[<int>SUPPORTED] = count_squares(pawns & all_pawn_attacks(pawns, WHITE))
    terms[<int>PASSED] = count_squares(passed)
    while left:
        terms[<int>PAWN_ADVANCE] += (pop_square(&left) >> 3) - 1
    if passed:
        leader = highest_square(passed)
        terms[<int>PASSER_RANK] = (leader >> 3) + 1
        terms[<int>PASSER_ESCORT] = (
            distance(survey.sides[color ^ 1].king ^ flip, leader + 8)
            - distance(survey.sides[color].king ^ flip, leader + 8))


cdef inline void count_king_safety(const Position* position, const Survey* survey, int color,
                                   int* terms) noexcept nogil:
    """The first three are this side's attack on the other's king."""
    cdef const Side* side = &survey.sides[color]
    cdef Bitboard checks = 0
    cdef int piece_type
    for piece_type in range(KNIGHT, KING):
        checks |= (side.checks[piece_type] & side.attacks_by[piece_type]
                   & ~unsafe_squares(survey, color, piece_type))
    terms[<int>KING_ATTACKERS] = side.zone_attackers
    terms[<int>KING_ATTACKS] = side.zone_attacks
    terms[<int>SAFE_CHECKS] = count_squares(checks & ~position.by_color[color])
    terms[<int>SHELTER] = count_squares(side.king_zone & pieces(position, color, PAWN))
    terms[<int>KING_MOVES] = side.mobility[KING]


cdef inline Bitboard seen_by(int color, Bitboard squares) noexcept nogil:
    """With that side playing upwards."""
    return squares if color == WHITE else flip_ranks(squares)


cdef inline Bitboard whole_files(Bitboard squares) noexcept nogil:
    return spread_up(squares) | spread_down(squares)
