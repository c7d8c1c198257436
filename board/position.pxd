"""A position, and making a move in it. Positions are plain values: copy one, then play."""

from libc.stdint cimport int32_t, uint8_t, uint16_t, uint64_t

from batchmate.board.bitboards cimport (
    ATTACKS,
    BLACK,
    LIGHT_SQUARES,
    WHITE,
    Bitboard,
    bishop_attacks,
    bit,
    lowest_square,
    rook_attacks,
)

cdef enum:
    PAWN = 0
    KNIGHT = 1
    BISHOP = 2
    ROOK = 3
    QUEEN = 4
    KING = 5
    EMPTY = 6

cdef enum:
    NO_SQUARE = 64
    MAX_PIECES = 16  # for each side
    MAX_MOVES = 416  # room for fifteen queens with 27 moves each, and a king

# Kind << 14 | (promotion - KNIGHT) << 12 | from << 6 | to. Castling goes to the rook's square.
ctypedef uint16_t Move

cdef enum:
    NO_MOVE = 0
    ORDINARY = 0
    PROMOTION = 1
    EN_PASSANT = 2
    CASTLING = 3

cdef struct Position:
    Bitboard by_type[6]
    Bitboard by_color[2]
    Bitboard castling     # the rooks, of both sides, that keep their right
    Bitboard checkers     # the pieces that attack the mover's king
    uint64_t key          # hashes placement, mover, castling and `en_passant`
    uint8_t type_on[64]   # PAWN to KING, or EMPTY
    int32_t ply           # half-moves since move 1 with White to play
    uint16_t rule50       # plies since a capture or a pawn move
    Move last_move        # NO_MOVE where a game starts
    uint8_t mover
    uint8_t en_passant    # the target square if such a capture is legal, else NO_SQUARE
    uint8_t passed_square  # the square behind any pawn that has just moved two, else NO_SQUARE

# To set a position up: `clear`, `put_piece` for each piece, set `mover`, `castling`,
# `passed_square`, `rule50` and `ply`, then call `finish_setup`.
cdef void clear(Position* position) noexcept nogil

# Returns NULL, or says why the position cannot be played from. It drops castling rights and a
# passed square that the pieces contradict. Nothing else here is safe on a position that it refused.
cdef const char* finish_setup(Position* position) noexcept nogil

# `move` must be legal.
cdef void play(Position* position, Move move) noexcept nogil

# Hands the move to the other side, which the rules never do. The mover must not be in check.
cdef void pass_turn(Position* position) noexcept nogil

# How often the last of `length` positions, each one ply after the other, stood earlier.
cdef int count_repetitions(const Position* line, int length) noexcept nogil


cdef inline Move make_move(int origin, int target, int kind) noexcept nogil:
    return <Move>(kind << 14 | origin << 6 | target)


cdef inline Move make_promotion(int origin, int target, int piece_type) noexcept nogil:
    return <Move>(PROMOTION << 14 | (piece_type - KNIGHT) << 12 | origin << 6 | target)


cdef inline int move_origin(Move move) noexcept nogil:
    return move >> 6 & 63


cdef inline int move_target(Move move) noexcept nogil:
    return move & 63


cdef inline int move_kind(Move move) noexcept nogil:
    return move >> 14


cdef inline int promoted_type(Move move) noexcept nogil:
    return (move >> 12 & 3) + KNIGHT


cdef inline int castled_king_square(Move move) noexcept nogil:
    return (move & 56) + (6 if move_target(move) > move_origin(move) else 2)


cdef inline int castled_rook_square(Move move) noexcept nogil:
    return (move & 56) + (5 if move_target(move) > move_origin(move) else 3)


cdef inline void put_piece(Position* position, int color, int piece_type,
                           int square) noexcept nogil:
    """The square must be empty."""
    position.by_type[piece_type] |= bit(square)
    position.by_color[color] |= bit(square)
    position.type_on[square] = piece_type


cdef inline Bitboard occupied(const Position* position) noexcept nogil:
    return position.by_color[WHITE] | position.by_color[BLACK]


cdef inline Bitboard pieces(const Position* position, int color, int piece_type) noexcept nogil:
    return position.by_color[color] & position.by_type[piece_type]


cdef inline int color_on(const Position* position, int square) noexcept nogil:
    return position.by_color[BLACK] >> square & 1


cdef inline int king_square(const Position* position, int color) noexcept nogil:
    return lowest_square(pieces(position, color, KING))


cdef inline Bitboard diagonal_sliders(const Position* position) noexcept nogil:
    return position.by_type[BISHOP] | position.by_type[QUEEN]


cdef inline Bitboard straight_sliders(const Position* position) noexcept nogil:
    return position.by_type[ROOK] | position.by_type[QUEEN]


cdef inline Bitboard piece_attacks(int piece_type, int square, Bitboard blockers) noexcept nogil:
    """For every type but the pawn."""
    if piece_type == KNIGHT:
        return ATTACKS.knight[square]
    if piece_type == BISHOP:
        return bishop_attacks(square, blockers)
    if piece_type == ROOK:
        return rook_attacks(square, blockers)
    if piece_type == QUEEN:
        return bishop_attacks(square, blockers) | rook_attacks(square, blockers)
    return ATTACKS.king[square]


cdef inline Bitboard attackers(const Position* position, int square,
                               Bitboard blockers) noexcept nogil:
    """The pieces of both sides that attack `square`, if just `blockers` stood in the way."""
    return (ATTACKS.pawn[BLACK][square] & pieces(position, WHITE, PAWN)
            | ATTACKS.pawn[WHITE][square] & pieces(position, BLACK, PAWN)
            | ATTACKS.knight[square] & position.by_type[KNIGHT]
            | ATTACKS.king[square] & position.by_type[KING]
            | bishop_attacks(square, blockers) & diagonal_sliders(position)
            | rook_attacks(square, blockers) & straight_sliders(position))


cdef inline bint en_passant_is_safe(const Position* position, int origin,
                                    int target) noexcept nogil:
    """Whether the mover's king is out of check once that capture is made."""
    cdef Bitboard remaining = occupied(position) ^ bit(origin) ^ bit(target ^ 8)
    return not (attackers(position, king_square(position, position.mover), remaining | bit(target))
                & remaining & position.by_color[position.mover ^ 1])


cdef inline bint is_capture(const Position* position, Move move) noexcept nogil:
    return (position.by_color[position.mover ^ 1] >> move_target(move) & 1
            or move_kind(move) == EN_PASSANT)


cdef inline bint is_dead(const Position* position) noexcept nogil:
    """Whether the material left cannot mate: a lone knight, or bishops on one colour."""
    cdef Bitboard knights = position.by_type[KNIGHT], bishops = position.by_type[BISHOP]
    if position.by_type[PAWN] | straight_sliders(position):
        return False
    if knights:
        return not bishops and not knights & (knights - 1)
    return not bishops & LIGHT_SQUARES or not bishops & ~LIGHT_SQUARES
