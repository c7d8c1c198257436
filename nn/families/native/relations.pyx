from libc.stdint cimport int8_t

from batchmate.board.bitboards cimport (
    ATTACKS,
    Bitboard,
    bit,
    lowest_square,
    pop_square,
)
from batchmate.board.position cimport (
    BISHOP,
    KING,
    KNIGHT,
    MAX_MOVES,
    PAWN,
    ROOK,
    move_target,
    occupied,
)
from batchmate.nn.families.native.survey cimport Side, unsafe_squares

import math
from itertools import accumulate, product

from batchmate.nn.families.native.moves import TACTIC_AXES

# What each kind's rows count through. A side is 0 for the mover, and squares are as it sees them.
RELATION_AXES = {
    # side and type of an attacker, its victim's type, the cheapest defender (KING if none), and
    # how many defend, up to two
    "threat": (2, 6, 6, 6, 3),
    # side and type of an attacker, and the type and square of its victim (no king)
    "target": (2, 6, 5, 64),
    # side and type of a slider, whether the one piece in its way is its own, that piece's type,
    # the type of the enemy piece behind (no pawn), and whether that is defended
    "x-ray": (2, 3, 2, 6, 6, 2),
    # a check that the opponent would have: whether it is unsafe, the type (from the knight), and
    # the square
    "check": (2, 4, 64),
    # a forcing move's tactic
    "tactic": TACTIC_AXES,
    # a forcing move's type, kind and target
    "move": (6, 8, 64),
    # side and type of an attacker of a square beside the king, which square, whether more than
    # the king defends it, and whether it is attacked twice
    "siege": (2, 6, 9, 2, 2),
}
*_firsts, TABLE_ROWS = accumulate(map(math.prod, RELATION_AXES.values()), initial=PIECE_ROWS)
FIRST_ROWS = dict(zip(RELATION_AXES, _firsts))

cdef int THREAT, TARGET, X_RAY, CHECK, TACTIC, MOVE, SIEGE
THREAT, TARGET, X_RAY, CHECK, TACTIC, MOVE, SIEGE = _firsts


def _forcing_kind(moved, victim, exchange, check, peril, threats):
    """A move is forcing if it checks, or if it safely captures or threatens. Others get -1."""
    if check:
        return 1 + (threats > 0) + 2 * (exchange == 2) if exchange else 0
    if exchange and victim != KING:
        return 5 + (exchange == 2)
    return 7 if exchange and threats else -1


cdef const int8_t[::1] FORCING_KINDS = memoryview(bytes(
    _forcing_kind(*tactic) % 256 for tactic in product(*map(range, TACTIC_AXES)))).cast("b")
cdef int TACTICS_PER_TYPE = math.prod(TACTIC_AXES[1:])


cdef inline void add(RowList* out, int row) noexcept nogil:
    if out.count < MAX_FEATURES:
        out.rows[out.count] = row
        out.count += 1


cdef inline int has(Bitboard squares, int square) noexcept nogil:
    return squares >> square & 1


cdef void encode_relations(const Position* position, const Survey* survey, const Move* moves,
                           const int32_t* tactics, int count, RowList* out) noexcept nogil:
    cdef int turn
    for turn in range(2):
        add_threats(position, survey, turn, out)
        add_x_rays(position, survey, turn, out)
        add_siege(position, survey, turn, out)
    add_enemy_checks(position, survey, out)
    add_forcing_moves(survey, moves, tactics, count, out)


cdef inline void add_threats(const Position* position, const Survey* survey, int turn,
                             RowList* out) noexcept nogil:
    cdef int color = position.mover ^ turn, attacker, defender, piece_type, square, pair
    cdef const Side* side = &survey.sides[color]
    cdef const Side* enemy = &survey.sides[color ^ 1]
    cdef Bitboard left = side.attacks & position.by_color[color ^ 1], attackers, defenders
    while left:
        square = pop_square(&left)
        attackers, defenders = 0, 1 << KING
        for piece_type in range(6):
            attackers |= has(side.attacks_by[piece_type], square) << piece_type
            defenders |= has(enemy.attacks_by[piece_type], square) << piece_type
        defender = lowest_square(defenders)
        while attackers:
            attacker = pop_square(&attackers)
            pair = (turn * 6 + attacker) * 6 + position.type_on[square]
            add(out, THREAT + (pair * 6 + defender) * 3 + has(enemy.attacks, square)
                + has(enemy.attacks_twice, square))
            if square != enemy.king:
                pair = (turn * 6 + attacker) * 5 + position.type_on[square]
                add(out, TARGET + pair * 64 + (square ^ survey.orientation))


cdef inline void add_x_rays(const Position* position, const Survey* survey, int turn,
                            RowList* out) noexcept nogil:
    """Pins, skewers and discovered attacks."""
    cdef int color = position.mover ^ turn, square, slider, victim, screen, row
    cdef Bitboard own = position.by_color[color], behind, between
    cdef Bitboard victims = position.by_color[color ^ 1] & ~position.by_type[PAWN]
    cdef Bitboard left = own & ~(position.by_type[PAWN] | position.by_type[KNIGHT]
                                 | position.by_type[KING])
    while left:
        square = pop_square(&left)
        slider = position.type_on[square]
        behind = victims & (
            (ATTACKS.diagonal[square] | ATTACKS.antidiagonal[square]) * (slider != ROOK)
            | ATTACKS.straight[square] * (slider != BISHOP)) & ~bit(square)
        while behind:
            victim = pop_square(&behind)
            between = ATTACKS.between[square][victim] & occupied(position)
            if between and not between & (between - 1):
                screen = lowest_square(between)
                row = (((turn * 3 + slider - BISHOP) * 2 + has(own, screen)) * 6
                       + position.type_on[screen]) * 6 + position.type_on[victim]
                add(out, X_RAY + row * 2 + has(survey.sides[color ^ 1].attacks, victim))


cdef inline void add_siege(const Position* position, const Survey* survey, int turn,
                           RowList* out) noexcept nogil:
    cdef const Side* side = &survey.sides[position.mover ^ turn]
    cdef const Side* enemy = &survey.sides[position.mover ^ turn ^ 1]
    cdef int king = enemy.king ^ survey.orientation, attacker, square, seen, place
    cdef Bitboard left
    for attacker in range(6):
        left = side.attacks_by[attacker] & ATTACKS.king[enemy.king]
        while left:
            square = pop_square(&left)
            seen = square ^ survey.orientation
            place = ((seen >> 3) - (king >> 3) + 1) * 3 + (seen & 7) - (king & 7) + 1
            add(out, SIEGE + (((turn * 6 + attacker) * 9 + place) * 2
                              + has(enemy.attacks_twice, square)) * 2
                + has(side.attacks_twice, square))


cdef inline void add_enemy_checks(const Position* position, const Survey* survey,
                                  RowList* out) noexcept nogil:
    cdef int color = position.mover ^ 1, piece_type, square, unsafe
    cdef const Side* side = &survey.sides[color]
    cdef Bitboard left
    for piece_type in range(KNIGHT, KING):
        left = side.attacks_by[piece_type] & side.checks[piece_type] & ~position.by_color[color]
        while left:
            square = pop_square(&left)
            unsafe = has(unsafe_squares(survey, color, piece_type), square)
            add(out, CHECK + (unsafe * 4 + piece_type - KNIGHT) * 64
                + (square ^ survey.orientation))


cdef inline void add_forcing_moves(const Survey* survey, const Move* moves, const int32_t* tactics,
                                   int count, RowList* out) noexcept nogil:
    cdef int forcing[MAX_MOVES]
    cdef int index, tactic, kind, found = 0
    for index in range(count):  # A branch for each move would be mispredicted too often.
        forcing[found] = index
        found += FORCING_KINDS[tactics[index]] >= 0
    for index in range(found):
        tactic = tactics[forcing[index]]
        kind = tactic // TACTICS_PER_TYPE * 8 + FORCING_KINDS[tactic]
        add(out, TACTIC + tactic)
        add(out, MOVE + kind * 64 + (move_target(moves[forcing[index]]) ^ survey.orientation))
