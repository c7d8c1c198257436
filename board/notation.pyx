from libc.stdio cimport snprintf
from libc.string cimport memchr

from batchmate.board.bitboards cimport (
    BLACK,
    RANK_1,
    WHITE,
    Bitboard,
    bit,
    highest_square,
    lowest_square,
)
from batchmate.board.movegen cimport is_legal
from batchmate.board.position cimport (
    CASTLING,
    EMPTY,
    EN_PASSANT,
    KING,
    KNIGHT,
    NO_MOVE,
    NO_SQUARE,
    ORDINARY,
    PAWN,
    PROMOTION,
    QUEEN,
    ROOK,
    castled_king_square,
    clear,
    color_on,
    finish_setup,
    king_square,
    make_move,
    make_promotion,
    move_kind,
    move_origin,
    move_target,
    pieces,
    promoted_type,
    put_piece,
)

cdef const char* LETTERS = b"PNBRQKpnbrqk"

cdef enum:
    LOWER_CASE = 32  # the bit that tells ASCII's cases apart
    MAX_MOVE_NUMBER = 1000000

cdef struct Field:
    const char* text
    Py_ssize_t length


cdef Field take_field(Field* rest) noexcept nogil:
    cdef Field field
    while rest.length and <unsigned char>rest.text[0] <= c" ":
        rest.text += 1
        rest.length -= 1
    field.text, field.length = rest.text, 0
    while field.length < rest.length and <unsigned char>rest.text[field.length] > c" ":
        field.length += 1
    rest.text += field.length
    rest.length -= field.length
    return field


cdef inline int piece_index(char letter) noexcept nogil:
    """The letter's place in LETTERS, or -1."""
    cdef const char* found = <const char*>memchr(LETTERS, letter, 12)
    return <int>(found - LETTERS) if found else -1


cdef int parse_square(const char* text) noexcept nogil:
    cdef char file = text[0] | LOWER_CASE
    if c"a" <= file <= c"h" and c"1" <= text[1] <= c"8":
        return 8 * (text[1] - c"1") + file - c"a"
    return NO_SQUARE


cdef const char* parse_placement(Position* position, Field field) noexcept nogil:
    cdef int file = 0, rank = 7, piece
    cdef Py_ssize_t index
    cdef char letter
    for index in range(field.length):
        letter = field.text[index]
        piece = piece_index(letter)
        if letter == c"/" and file == 8 and rank > 0:
            file, rank = 0, rank - 1
        elif c"1" <= letter <= c"8" and file + letter - c"0" <= 8:
            file += letter - c"0"
        elif piece >= 0 and file < 8:
            put_piece(position, piece // 6, piece % 6, 8 * rank + file)
            file += 1
        elif piece < 0 and not c"/" <= letter <= c"9":
            return "the board holds a character that is no piece"
        else:
            return "the board needs 8 ranks of 8 squares"
    if file != 8 or rank != 0:
        return "the board needs 8 ranks of 8 squares"
    return NULL


cdef Bitboard outer_rook(const Position* position, int color, bint kingside,
                         bint chess960) noexcept nogil:
    """The rook that K or Q stands for, if there is one."""
    cdef int corner = 56 * color
    cdef Bitboard king = pieces(position, color, KING)
    cdef Bitboard rooks = pieces(position, color, ROOK) & RANK_1 << corner
    if not chess960:
        return rooks & bit(corner + 7 * kingside) if king == bit(corner + 4) else 0
    rooks &= ~(king - 1) if kingside else king - 1
    if not rooks:
        return 0
    return bit(highest_square(rooks) if kingside else lowest_square(rooks))


cdef const char* parse_castling(Position* position, Field field, bint chess960) noexcept nogil:
    cdef Py_ssize_t index
    cdef char letter
    cdef int color
    for index in range(field.length):
        letter = field.text[index] | LOWER_CASE
        color = BLACK if field.text[index] & LOWER_CASE else WHITE
        if letter == c"k" or letter == c"q":
            position.castling |= outer_rook(position, color, letter == c"k", chess960)
        elif c"a" <= letter <= c"h":
            position.castling |= bit(56 * color + letter - c"a")
        elif letter != c"-":
            return "castling rights must be letters such as KQkq, or -"
    return NULL


cdef int parse_counter(Field field, int highest) noexcept nogil:
    """Zero for an empty field, and -1 for one that is no number from 0 to `highest`."""
    cdef int value = 0
    cdef Py_ssize_t index
    for index in range(field.length):
        value = 10 * value + field.text[index] - c"0"
        if not c"0" <= field.text[index] <= c"9" or value > highest:
            return -1
    return value


cdef const char* parse_fen(Position* position, const char* text, Py_ssize_t length,
                           bint chess960) noexcept nogil:
    cdef Field rest = Field(text, length), field
    cdef const char* fault
    cdef int rule50, move_number
    clear(position)
    fault = parse_placement(position, take_field(&rest))
    if fault:
        return fault
    field = take_field(&rest)
    if field.length != 1 or field.text[0] | LOWER_CASE not in b"wb":
        return "the side to move must be w or b"
    position.mover = BLACK if field.text[0] | LOWER_CASE == c"b" else WHITE
    fault = parse_castling(position, take_field(&rest), chess960)
    if fault:
        return fault
    field = take_field(&rest)
    if field.length == 2 and parse_square(field.text) != NO_SQUARE:
        position.passed_square = parse_square(field.text)
    elif field.length > 1 or (field.length and field.text[0] != c"-"):
        return "the en passant field must be a square or -"
    rule50 = parse_counter(take_field(&rest), 0xFFFF)
    move_number = parse_counter(take_field(&rest), MAX_MOVE_NUMBER)
    if rule50 < 0 or move_number < 0:
        return "the move counters must be whole numbers of a sensible size"
    if take_field(&rest).length:
        return "there is text after the sixth field"
    position.rule50 = rule50
    position.ply = 2 * max(move_number - 1, 0) + position.mover
    return finish_setup(position)


cdef inline char* put(char* out, int letter) noexcept nogil:
    out[0] = <char>letter
    return out + 1


cdef inline char* put_square(char* out, int square) noexcept nogil:
    return put(put(out, c"a" + (square & 7)), c"1" + (square >> 3))


cdef char* put_placement(char* out, const Position* position) noexcept nogil:
    cdef int rank, square, gap
    for rank in range(7, -1, -1):
        gap = 0
        for square in range(8 * rank, 8 * rank + 8):
            if position.type_on[square] == EMPTY:
                gap += 1
                continue
            if gap:
                out, gap = put(out, c"0" + gap), 0
            out = put(out, LETTERS[6 * color_on(position, square) + position.type_on[square]])
        if gap:
            out = put(out, c"0" + gap)
        out = put(out, c"/" if rank else c" ")
    return out


cdef char* put_castling(char* out, const Position* position, bint chess960) noexcept nogil:
    cdef int color, rook, letter
    cdef bint kingside
    cdef Bitboard rooks
    if not position.castling:
        return put(out, c"-")
    for color in range(2):
        rooks = position.castling & position.by_color[color]
        while rooks:
            rook = highest_square(rooks)
            rooks ^= bit(rook)
            kingside = rook > king_square(position, color)
            if chess960 or bit(rook) != outer_rook(position, color, kingside, False):
                letter = c"A" + (rook & 7)
            else:
                letter = c"K" if kingside else c"Q"
            out = put(out, letter | LOWER_CASE * color)
    return out


cdef int write_fen(const Position* position, bint chess960, char* out) noexcept nogil:
    cdef char* end = put_placement(out, position)
    cdef int length
    end = put(put(end, c"w" if position.mover == WHITE else c"b"), c" ")
    end = put(put_castling(end, position, chess960), c" ")
    if position.en_passant == NO_SQUARE:
        end = put(end, c"-")
    else:
        end = put_square(end, position.en_passant)
    length = <int>(end - out)
    return length + snprintf(end, MAX_FEN_LENGTH - length, " %d %d", <int>position.rule50,
                             <int>(position.ply // 2 + 1))


cdef int write_move(Move move, bint chess960, char* out) noexcept nogil:
    cdef int target = move_target(move)
    # From any other file, the king's own step could be read as an ordinary move.
    if move_kind(move) == CASTLING and not chess960 and move_origin(move) & 7 == 4:
        target = castled_king_square(move)
    put_square(put_square(out, move_origin(move)), target)
    if move_kind(move) != PROMOTION:
        return 4
    out[4] = LETTERS[6 + promoted_type(move)]
    return 5


cdef Move king_move(const Position* position, int origin, int target) noexcept nogil:
    cdef Bitboard rooks = position.castling & position.by_color[position.mover]
    if rooks & bit(target):
        return make_move(origin, target, CASTLING)
    if rooks and origin & 7 == 4 and target == origin + 2 and highest_square(rooks) > origin:
        return make_move(origin, highest_square(rooks), CASTLING)
    if rooks and origin & 7 == 4 and target == origin - 2 and lowest_square(rooks) < origin:
        return make_move(origin, lowest_square(rooks), CASTLING)
    return make_move(origin, target, ORDINARY)


cdef Move parse_move(const Position* position, const char* text, Py_ssize_t length) noexcept nogil:
    cdef int origin, target, promoted
    cdef Move move
    if length != 4 and length != 5:
        return NO_MOVE
    origin, target = parse_square(text), parse_square(text + 2)
    if origin == NO_SQUARE or target == NO_SQUARE:
        return NO_MOVE
    if length == 5:
        promoted = piece_index(text[4]) % 6
        if not KNIGHT <= promoted <= QUEEN:
            return NO_MOVE
        move = make_promotion(origin, target, promoted)
    elif position.type_on[origin] == KING:
        move = king_move(position, origin, target)
    elif position.type_on[origin] == PAWN and target == position.en_passant:
        move = make_move(origin, target, EN_PASSANT)
    else:
        move = make_move(origin, target, ORDINARY)
    return move if is_legal(position, move) else NO_MOVE


cdef str move_text(Move move, bint chess960):
    cdef char text[MAX_MOVE_LENGTH]
    return text[:write_move(move, chess960, text)].decode()
