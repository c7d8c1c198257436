from libc.math cimport sqrt
from libc.stdint cimport uint8_t
from libc.stdlib cimport abs

from batchmate.board.bitboards cimport (
    ATTACKS,
    FILE_A,
    FILE_H,
    LIGHT_SQUARES,
    WHITE,
    Bitboard,
    all_pawn_attacks,
    bit,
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
    WON_PAWN_ENDING = 450
    PAWN_STEP = 70
    MATING_FORCE = 300  # with the material, which is 5 pawns at least
    ROOM_STEP = 80
    EDGE_STEP = 100
    CORNER_STEP = 130
    APPROACH_STEP = 35
    WINNING_LEAD = 4  # in pawns' worth of pieces, as with a queen against a rook
    DRAWISH_DIVISOR = 4

# Whether White wins with king and pawn against king: by White to move, the pawn, and the kings.
cdef uint8_t PAWN_WINS[2][56][64][64]
cdef bint pawn_endings_are_solved = False


cdef inline int distance(int first, int second) noexcept nogil:
    return max(abs((first >> 3) - (second >> 3)), abs((first & 7) - (second & 7)))


cdef inline int steps_from_centre(int square) noexcept nogil:
    return (abs(2 * (square >> 3) - 7) + abs(2 * (square & 7) - 7)) // 2 - 1


cdef bint white_wins_on_move(int pawn, int white, int black) noexcept nogil:
    cdef Bitboard steps = ATTACKS.king[white] & ~ATTACKS.king[black] & ~bit(pawn)
    cdef int ahead = pawn + 8
    while steps:
        if PAWN_WINS[False][pawn][pop_square(&steps)][black]:
            return True
    if ahead == white or ahead == black:
        return False
    if ahead >= 56:  # Where a queen would stalemate, a rook or a king's move wins.
        return distance(black, ahead) > 1 or distance(white, ahead) == 1
    return PAWN_WINS[False][ahead][white][black] or (
        pawn < 16 and ahead + 8 != white and ahead + 8 != black
        and PAWN_WINS[False][ahead + 8][white][black])


cdef bint black_loses_on_move(int pawn, int white, int black) noexcept nogil:
    cdef Bitboard steps = ATTACKS.king[black] & ~ATTACKS.king[white] & ~ATTACKS.pawn[WHITE][pawn]
    if not steps or steps & bit(pawn):
        return False
    while steps:
        if not PAWN_WINS[True][pawn][white][pop_square(&steps)]:
            return False
    return True


cdef void solve_pawn_endings() noexcept nogil:
    """A pawn only advances, so each of its squares is solved from those ahead."""
    global pawn_endings_are_solved
    cdef int pawn, white, black
    cdef bint grew
    for pawn in range(55, 7, -1):
        grew = True
        while grew:
            grew = False
            for white in range(64):
                for black in range(64):
                    if distance(white, black) < 2 or white == pawn or black == pawn:
                        continue
                    if not PAWN_WINS[True][pawn][white][black]:
                        if white_wins_on_move(pawn, white, black):
                            PAWN_WINS[True][pawn][white][black] = grew = True
                    if not PAWN_WINS[False][pawn][white][black]:
                        if black_loses_on_move(pawn, white, black):
                            PAWN_WINS[False][pawn][white][black] = grew = True
    pawn_endings_are_solved = True


cdef int pawn_ending(const Position* position, int strong) noexcept nogil:
    cdef int turn = 0 if strong == WHITE else 56
    cdef int pawn = lowest_square(position.by_type[PAWN]) ^ turn
    cdef int own = king_square(position, strong) ^ turn
    cdef int other = king_square(position, strong ^ 1) ^ turn
    if not pawn_endings_are_solved:
        solve_pawn_endings()
    if not PAWN_WINS[position.mover == strong][pawn][own][other]:
        return 0
    return WON_PAWN_ENDING + PAWN_STEP * (pawn >> 3) - 10 * distance(own, pawn + 8)


cdef inline int force(const Position* position, int color) noexcept nogil:
    """The worth of the pieces, in pawns."""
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


cdef int mating_score(const Position* position, int strong) noexcept nogil:
    """Rises as the weak king is driven to the edge, and as the other comes near."""
    cdef int own = king_square(position, strong), weak = king_square(position, strong ^ 1)
    cdef int pawns = count_squares(position.by_type[PAWN]), defence = force(position, strong ^ 1)
    cdef int lead = force(position, strong) - defence, edge = steps_from_centre(weak), corner
    cdef int apart = abs((own >> 3) - (weak >> 3)) + abs((own & 7) - (weak & 7))
    cdef int progress = APPROACH_STEP * (14 - apart - distance(own, weak) // 2)
    progress += <int>(ROOM_STEP * (8 - sqrt(room(position, strong))))
    if lead == 6 and position.by_type[KNIGHT] and not (pawns or defence):
        # Bishop and knight mate only in a corner of the bishop's colour, and it is a long way.
        corner = weak ^ 7 if position.by_type[BISHOP] & LIGHT_SQUARES else weak
        return (MATING_FORCE + progress + EDGE_STEP * edge // 2
                + CORNER_STEP * abs(7 - (corner >> 3) - (corner & 7)))
    progress += EDGE_STEP * edge
    return MATING_FORCE + 100 * (lead + pawns) + progress // (4 if defence else 1)


cdef bint holds_the_corner(const Position* position, int strong) noexcept nogil:
    """Against pawns on one rook's file, with no piece that could drive the king out."""
    cdef Bitboard pawns = pieces(position, strong, PAWN), bishops = pieces(position, strong, BISHOP)
    cdef int corner = (0 if pawns & FILE_A else 7) + (56 if strong == WHITE else 0)
    return (not (pawns & ~FILE_A and pawns & ~FILE_H)
            and position.by_color[strong] == pawns | bishops | pieces(position, strong, KING)
            and not bishops & (LIGHT_SQUARES if LIGHT_SQUARES & bit(corner) else ~LIGHT_SQUARES)
            and distance(king_square(position, strong ^ 1), corner) <= 1)


cdef int known_score(const Position* position) noexcept nogil:
    cdef int strong = count_squares(position.by_color[WHITE]) == 1, score
    if count_squares(position.by_color[strong ^ 1]) > 1:
        if min(count_squares(position.by_color[0]), count_squares(position.by_color[1])) > 2:
            return UNKNOWN
        strong = force(position, WHITE) < force(position, WHITE ^ 1)
        if (count_squares(position.by_color[strong ^ 1]) > 2 or pieces(position, strong ^ 1, PAWN)
                or force(position, strong) - force(position, strong ^ 1) < WINNING_LEAD):
            return UNKNOWN
        score = mating_score(position, strong)
    elif can_force_mate(position, strong):
        score = mating_score(position, strong)
    elif not position.by_type[PAWN]:
        score = 0
    elif count_squares(position.by_color[strong]) == 2:
        score = pawn_ending(position, strong)
    elif holds_the_corner(position, strong):
        score = 0
    else:
        return UNKNOWN
    return score if position.mover == strong else -score


cdef int temper(const Position* position, int score) noexcept nogil:
    cdef int leader = position.mover ^ (score < 0), ahead, behind
    if pieces(position, leader, PAWN):
        return score
    if not can_force_mate(position, leader):
        return 0
    ahead, behind = force(position, leader), force(position, leader ^ 1)
    # A minor piece more is seldom enough, but two bishops beat a knight and a queen two minors.
    if ahead - behind >= WINNING_LEAD or ahead > 12 or (ahead == 9 and behind == 6) or (
            ahead == 6 and not position.by_type[BISHOP] & position.by_color[leader ^ 1]
            and behind == 3 and not pieces(position, leader, KNIGHT)):
        return score
    # A score beyond the material means that the network sees a piece fall.
    return score if abs(score) > 500 else score // DRAWISH_DIVISOR
