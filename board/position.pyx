from libc.string cimport memset

from batchmate.board.bitboards cimport (
    RANK_1,
    RANK_8,
    count_squares,
    highest_square,
    pop_square,
)

cdef struct HashKeys:
    uint64_t piece[2][6][64]
    uint64_t castling[64]
    uint64_t en_passant[65]  # zero for NO_SQUARE
    uint64_t black_moves

cdef HashKeys KEYS


cdef void fill_keys() noexcept:
    """SplitMix64 from a fixed seed, so that searches repeat from run to run."""
    cdef uint64_t* keys = <uint64_t*>&KEYS
    cdef uint64_t mixed
    cdef size_t index
    for index in range(sizeof(HashKeys) // sizeof(uint64_t)):
        mixed = (index + 1) * 0x9E3779B97F4A7C15ULL
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9ULL
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBULL
        keys[index] = mixed ^ mixed >> 31
    KEYS.en_passant[NO_SQUARE] = 0


fill_keys()


cdef inline Bitboard home_rank(int color) noexcept nogil:
    return RANK_1 if color == WHITE else RANK_8


cdef inline void toggle_piece(Position* position, int color, int piece_type,
                              int square) noexcept nogil:
    position.by_type[piece_type] ^= bit(square)
    position.by_color[color] ^= bit(square)
    position.key ^= KEYS.piece[color][piece_type][square]


cdef inline void lift(Position* position, int color, int piece_type, int square) noexcept nogil:
    toggle_piece(position, color, piece_type, square)
    position.type_on[square] = EMPTY


cdef inline void drop(Position* position, int color, int piece_type, int square) noexcept nogil:
    toggle_piece(position, color, piece_type, square)
    position.type_on[square] = piece_type


cdef inline Bitboard checkers_of(const Position* position, int color) noexcept nogil:
    return (attackers(position, king_square(position, color), occupied(position))
            & position.by_color[color ^ 1])


cdef inline void allow_en_passant_if_legal(Position* position) noexcept nogil:
    cdef int target = position.passed_square
    cdef Bitboard capturers = (ATTACKS.pawn[position.mover ^ 1][target]
                               & pieces(position, position.mover, PAWN))
    while capturers:
        if en_passant_is_safe(position, pop_square(&capturers), target):
            position.en_passant = target
            position.key ^= KEYS.en_passant[target]
            return


cdef void play(Position* position, Move move) noexcept nogil:
    cdef int us = position.mover, origin = move_origin(move), target = move_target(move)
    cdef int kind = move_kind(move)
    cdef int moved = position.type_on[origin], captured = position.type_on[target]
    cdef Bitboard lost_rights = position.castling & (
        home_rank(us) | bit(target) if moved == KING else bit(origin) | bit(target))

    position.key ^= KEYS.black_moves ^ KEYS.en_passant[position.en_passant]
    position.en_passant = position.passed_square = NO_SQUARE
    position.rule50 += position.rule50 < 0xFFFF
    lift(position, us, moved, origin)
    if kind == CASTLING:
        lift(position, us, ROOK, target)
        drop(position, us, KING, castled_king_square(move))
        drop(position, us, ROOK, castled_rook_square(move))
    else:
        if captured != EMPTY:
            toggle_piece(position, us ^ 1, captured, target)
            position.rule50 = 0
        drop(position, us, promoted_type(move) if kind == PROMOTION else moved, target)

    position.castling ^= lost_rights
    while lost_rights:
        position.key ^= KEYS.castling[pop_square(&lost_rights)]
    position.mover = us ^ 1
    position.ply += 1
    position.last_move = move

    if moved == PAWN:
        position.rule50 = 0
        if kind == EN_PASSANT:
            lift(position, us ^ 1, PAWN, target ^ 8)
        elif origin ^ target == 16:
            position.passed_square = target ^ 8
            allow_en_passant_if_legal(position)
    position.checkers = checkers_of(position, us ^ 1)


cdef void pass_turn(Position* position) noexcept nogil:
    position.key ^= KEYS.black_moves ^ KEYS.en_passant[position.en_passant]
    position.en_passant = position.passed_square = NO_SQUARE
    position.mover ^= 1


cdef void clear(Position* position) noexcept nogil:
    memset(position, 0, sizeof(Position))
    memset(position.type_on, EMPTY, 64)
    position.en_passant = position.passed_square = NO_SQUARE


cdef const char* placement_fault(const Position* position) noexcept nogil:
    cdef int color
    for color in range(2):
        if count_squares(pieces(position, color, KING)) != 1:
            return "each side needs exactly one king"
        if count_squares(position.by_color[color]) > MAX_PIECES:
            return "a side has more than 16 pieces"
    if position.by_type[PAWN] & (RANK_1 | RANK_8):
        return "a pawn stands on the first or last rank"
    if checkers_of(position, position.mover ^ 1):
        return "the side that is not to move is in check"
    return NULL


cdef Bitboard possible_rights(const Position* position, int color) noexcept nogil:
    """Of the rights claimed, at most one on each side of a king that is on its home rank."""
    cdef Bitboard king = pieces(position, color, KING) & home_rank(color)
    cdef Bitboard rooks = position.castling & pieces(position, color, ROOK) & home_rank(color)
    cdef Bitboard rights = 0
    if king and rooks & (king - 1):
        rights |= bit(lowest_square(rooks))
    if king and rooks & ~(king - 1):
        rights |= bit(highest_square(rooks))
    return rights


cdef bint pawn_can_have_passed(const Position* position, int square) noexcept nogil:
    cdef int ahead = -8 if position.mover == WHITE else 8
    return (square >> 3 == (5 if position.mover == WHITE else 2)
            and pieces(position, position.mover ^ 1, PAWN) & bit(square + ahead) != 0
            and not occupied(position) & (bit(square) | bit(square - ahead)))


cdef const char* finish_setup(Position* position) noexcept nogil:
    cdef const char* fault = placement_fault(position)
    cdef Bitboard squares = occupied(position)
    cdef int square
    if fault:
        return fault
    position.castling = possible_rights(position, WHITE) | possible_rights(position, BLACK)
    position.checkers = checkers_of(position, position.mover)
    position.key = KEYS.black_moves if position.mover == BLACK else 0
    while squares:
        square = pop_square(&squares)
        position.key ^= KEYS.piece[color_on(position, square)][position.type_on[square]][square]
        if position.castling & bit(square):
            position.key ^= KEYS.castling[square]
    position.en_passant = NO_SQUARE
    if pawn_can_have_passed(position, position.passed_square):
        allow_en_passant_if_legal(position)
    else:
        position.passed_square = NO_SQUARE
    return NULL


cdef int count_repetitions(const Position* line, int length) noexcept nogil:
    cdef const Position* last = &line[length - 1]
    cdef int back, count = 0
    for back in range(4, min(<int>last.rule50, length - 1) + 1, 2):
        count += (last - back).key == last.key
    return count
