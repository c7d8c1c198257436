from batchmate.board.bitboards cimport (
    ATTACKS,
    WHITE,
    Bitboard,
    bishop_attacks,
    bit,
    count_squares,
    pop_square,
    rook_attacks,
)
from batchmate.board.exchange cimport exchange_value
from batchmate.board.position cimport (
    BISHOP,
    CASTLING,
    EMPTY,
    EN_PASSANT,
    KING,
    KNIGHT,
    ORDINARY,
    PAWN,
    PROMOTION,
    QUEEN,
    ROOK,
    move_kind,
    move_origin,
    move_target,
    occupied,
    piece_attacks,
    promoted_type,
)
from batchmate.nn.families.native.survey cimport Side

# A move's row is its path * CLASSES + its class. Each class overrides those above it.
cdef enum:
    QUIET = 0
    CAPTURE = 1
    CHECK = 2
    LOSING = 3
    CLASSES = 4

# A path is a piece type, an origin and a target. These two follow the six real types, and a pawn
# that reaches the last rank by a PAWN path becomes a queen.
cdef enum:
    KNIGHT_PROMOTION = 6
    OTHER_PROMOTION = 7

MOVE_CLASSES = CLASSES
# A move's tactic counts through: the type that moves, the type taken (KING if none), exchange
# result (loses, even, wins), check, the mover's state (left alone, attacked, about to be lost),
# and new threats (none, one, more).
TACTIC_AXES = (6, 6, 3, 2, 3, 3)
PATHS = []

cdef Bitboard TARGETS[8][64]
cdef int FIRST_PATH[8][64]
cdef int FIRST_CASTLING_PATH
cdef int VALUES[7]
VALUES[:] = [100, 300, 300, 500, 900, 0, 0]


cdef Bitboard path_targets(int path_type, int origin) noexcept:
    cdef int rank = origin >> 3
    if KNIGHT <= path_type <= KING:
        return piece_attacks(path_type, origin, 0)
    if not (rank == 6 or path_type == PAWN and 1 <= rank < 6):
        return 0
    return ATTACKS.pawn[WHITE][origin] | bit(origin + 8) | (bit(origin + 16) if rank == 1 else 0)


cdef int list_paths() except -1:
    global FIRST_CASTLING_PATH
    cdef Bitboard targets
    cdef int path_type, origin
    for path_type in range(8):
        for origin in range(64):
            TARGETS[path_type][origin] = targets = path_targets(path_type, origin)
            FIRST_PATH[path_type][origin] = len(PATHS)
            while targets:
                PATHS.append((path_type, origin, pop_square(&targets)))
    FIRST_CASTLING_PATH = len(PATHS)
    PATHS.extend([(KING, 4, 2), (KING, 4, 6)])
    return 0


list_paths()

# By piece type: the squares from which it would attack one, or two, pieces worth attacking.
cdef struct Threats:
    Bitboard once[6]
    Bitboard twice[6]


cdef inline void add_threat(Threats* threats, int piece_type, Bitboard squares) noexcept nogil:
    threats.twice[piece_type] |= threats.once[piece_type] & squares
    threats.once[piece_type] |= squares


cdef inline void map_threats(const Position* position, const Survey* survey,
                             Threats* threats) noexcept nogil:
    """A piece is worth attacking if it is undefended, or dearer than its attacker."""
    cdef int enemy = position.mover ^ 1, piece_type, square
    cdef Bitboard loose = ~survey.sides[enemy].attacks, diagonal, straight
    cdef Bitboard left = position.by_color[enemy] & (loose | ~position.by_type[PAWN])
    left &= ~position.by_type[KING]
    for piece_type in range(6):
        threats.once[piece_type] = threats.twice[piece_type] = 0
    while left:
        square = pop_square(&left)
        add_threat(threats, PAWN, ATTACKS.pawn[enemy][square])
        if not (loose >> square & 1 or position.type_on[square] >= ROOK):
            continue
        diagonal = bishop_attacks(square, occupied(position))
        add_threat(threats, KNIGHT, ATTACKS.knight[square])
        add_threat(threats, BISHOP, diagonal)
        if loose >> square & 1 or position.type_on[square] == QUEEN:
            straight = rook_attacks(square, occupied(position))
            add_threat(threats, ROOK, straight)
            if loose >> square & 1:
                add_threat(threats, QUEEN, diagonal | straight)
                add_threat(threats, KING, ATTACKS.king[square])


cdef inline int path_of(Move move, int piece_type, int orientation) noexcept nogil:
    cdef int origin = move_origin(move) ^ orientation, target = move_target(move) ^ orientation
    if move_kind(move) == CASTLING:
        return FIRST_CASTLING_PATH + (move_target(move) > move_origin(move))
    if move_kind(move) == PROMOTION and promoted_type(move) != QUEEN:
        piece_type = KNIGHT_PROMOTION if promoted_type(move) == KNIGHT else OTHER_PROMOTION
    return (FIRST_PATH[piece_type][origin]
            + count_squares(TARGETS[piece_type][origin] & (bit(target) - 1)))


cdef inline int gain_of(const Position* position, const Survey* survey, Move move, int piece_type,
                        int victim) noexcept nogil:
    """The exchange value, or for a quiet move only its sign; the maps settle most moves."""
    cdef Bitboard target = bit(move_target(move))
    if move_kind(move) == ORDINARY:
        if not target & survey.sides[position.mover ^ 1].attacks:
            return VALUES[victim]
        if victim == EMPTY and target & survey.sides[position.mover].outbid[piece_type]:
            return -1
    return exchange_value(position, move)


cdef inline bint uncovers_check(const Side* enemy, int origin, int target) noexcept nogil:
    return enemy.shields >> origin & 1 and not (
        ATTACKS.between[enemy.king][target] >> origin & 1
        or ATTACKS.between[enemy.king][origin] >> target & 1)


cdef void encode_moves(const Position* position, const Survey* survey, const Move* moves, int count,
                       int32_t* rows, int32_t* tactics, MoveTally* tally) noexcept nogil:
    cdef const Side* side = &survey.sides[position.mover]
    cdef const Side* enemy = &survey.sides[position.mover ^ 1]
    cdef MoveTally total = MoveTally(count, 0, 0, 0, 0)
    cdef Threats threats
    cdef Move move
    cdef int i, origin, target, moved, arrived, victim, gain, check, peril, made, safe
    map_threats(position, survey, &threats)
    for i in range(count):
        move = moves[i]
        origin, target = move_origin(move), move_target(move)
        moved = arrived = position.type_on[origin]
        victim = position.type_on[target]
        if move_kind(move) == PROMOTION:
            arrived = promoted_type(move)
        elif move_kind(move) != ORDINARY:
            victim = PAWN if move_kind(move) == EN_PASSANT else EMPTY
        gain = gain_of(position, survey, move, moved, victim)
        safe = gain >= 0
        check = side.checks[arrived] >> target & 1 | uncovers_check(enemy, origin, target)
        peril = ((enemy.attacks >> origin & 1)
                 + ((side.outbid[moved] | enemy.attacks & ~side.attacks) >> origin & 1))
        made = (threats.once[arrived] >> target & 1) + (threats.twice[arrived] >> target & 1)

        rows[i] = (path_of(move, moved, survey.orientation) * CLASSES
                   + max(LOSING * (1 - safe), CHECK * check, CAPTURE * (victim != EMPTY)))
        tactics[i] = ((((moved * 6 + min(victim, KING)) * 3 + safe + (gain > 0)) * 2 + check) * 3
                      + peril) * 3 + made
        total.safe += safe
        total.best_gain = max(total.best_gain, gain)
        total.safe_checks += safe & check
        total.safe_forks += safe & (made + check >= 2)
    tally[0] = total
