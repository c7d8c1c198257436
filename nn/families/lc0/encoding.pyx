"""Lc0's 112 input planes in each of its input formats, with its default `fen_only` history fill."""

from libc.math cimport isfinite
from libc.stdint cimport uint16_t, uint64_t

from batchmate.board.bitboards cimport (
    ATTACKS,
    BLACK,
    Bitboard,
    bit,
    flip_ranks,
)
from batchmate.board.position cimport (
    BISHOP,
    KING,
    KNIGHT,
    NO_MOVE,
    NO_SQUARE,
    PAWN,
    PROMOTION,
    QUEEN,
    ROOK,
    Move,
    Position,
    king_square,
    move_kind,
    move_origin,
    move_target,
    occupied,
    pieces,
    promoted_type,
)
from batchmate.nn.encoding.batch cimport Evaluation
from batchmate.nn.encoding.planes cimport (
    MAX_PLANES,
    Plane,
    PlaneBatch,
    history_key,
    put_squares,
    put_value,
)

from batchmate.board.game import Game
from batchmate.nn.families.lc0.policy import MOVES

cdef enum:
    HISTORY = 8
    SLOT_PLANES = 13
    PLAIN_PLANES = 109  # those before the fifty-move count

# A view of the board is any of these, applied in this order.
cdef enum:
    REVERSE_FILES = 1
    REVERSE_RANKS = 2
    TRANSPOSE = 4  # across the diagonal from a8 to h1

cdef uint64_t START_KEY = Game().key
cdef uint16_t PLAIN_LABELS[64][64]
cdef uint16_t QUEENING_LABELS[64][64]  # a rook's and a bishop's follow

for label, (origin, target, piece) in enumerate(MOVES):
    if not piece:
        PLAIN_LABELS[origin][target] = label
    elif piece == "q":
        QUEENING_LABELS[origin][target] = label


cdef class Lc0Batch(PlaneBatch):
    """The names are those of the network's tensors. It has either `wdl` or `value`."""

    cdef int input_format
    cdef bint canonical, repeats_only
    cdef float* wdl
    cdef float* value
    cdef float* moves_left

    def __init__(self, int capacity, *, int input_format, planes, policy, wdl, value, moves_left):
        super().__init__(capacity, planes, 112, PLAIN_PLANES, policy, len(MOVES))
        self.input_format = input_format
        self.canonical = input_format >= 3
        self.repeats_only = input_format in (5, 133)
        self.wdl = self.new_tensor(wdl, 3)
        self.value = self.new_tensor(value, 1)
        self.moves_left = self.new_tensor(moves_left, 1)

    cdef int add(self, const Position* line, int length, const Move* moves,
                 int count) noexcept nogil:
        cdef const Position* now = &line[length - 1]
        cdef Plane planes[MAX_PLANES]
        cdef int index, slot
        cdef int view = REVERSE_RANKS if now.mover == BLACK else 0
        cdef Plane* plane = planes
        if self.canonical and not now.castling:
            view = canonical_view(now, view)
        plane = self.put_history(plane, line, length, view)
        plane = self.put_castling(plane, now, view)
        self.put_state(plane, now, view)
        slot = self.store(planes, count)
        for index in range(count):
            self.labels[slot, index] = move_label(moves[index], view)
        return slot

    cdef bint read(self, int slot, Evaluation* evaluation, float* logits) noexcept nogil:
        if self.wdl:
            evaluation.q = self.wdl[3 * slot] - self.wdl[3 * slot + 2]
            evaluation.draw = self.wdl[3 * slot + 1]
        else:
            evaluation.q, evaluation.draw = self.value[slot], 0
        evaluation.moves_left = self.moves_left[slot] if self.moves_left else -1
        return (self.read_logits(slot, logits)
                and isfinite(evaluation.q + evaluation.draw + evaluation.moves_left))

    cdef uint64_t cache_key(self, const Position* line, int length) noexcept nogil:
        return history_key(&line[length - 1], is_repeat(line, length - 1))

    cdef Plane* put_history(self, Plane* plane, const Position* line, int length,
                            int view) noexcept nogil:
        cdef const Position* now = &line[length - 1]
        cdef const Position* past
        cdef Plane* end = plane + HISTORY * SLOT_PLANES
        cdef int index = length - 1  # below 0, slots are filled from the first position
        cdef bint repeat
        while plane < end:
            past = &line[max(index, 0)]
            if index < 0 and (self.repeats_only or past.key == START_KEY):
                break
            if self.canonical and index < length - 1 and (past.castling != now.castling
                                                          or has_en_passant_flag(past)):
                break
            repeat = is_repeat(line, index)
            if repeat or index == length - 1 or not self.repeats_only:
                plane = put_pieces(plane, past, now.mover, view, index < 0)
                plane = put_value(plane, repeat)
            if self.canonical and not past.rule50:
                break
            index -= 1
        while plane < end:
            plane = put_squares(plane, 0)
        return end

    cdef Plane* put_castling(self, Plane* plane, const Position* now, int view) noexcept nogil:
        cdef int us = now.mover
        cdef Bitboard ours = now.castling & now.by_color[us], theirs = now.castling ^ ours
        cdef Bitboard long_side = (ours & (pieces(now, us, KING) - 1)
                                   | theirs & (pieces(now, us ^ 1, KING) - 1))
        if self.input_format == 1:
            plane = put_value(plane, ours & long_side != 0)
            plane = put_value(plane, ours & ~long_side != 0)
            plane = put_value(plane, theirs & long_side != 0)
            return put_value(plane, theirs & ~long_side != 0)
        plane = put_squares(plane, viewed(long_side, view))
        plane = put_squares(plane, viewed(now.castling ^ long_side, view))
        return put_value(put_value(plane, 0), 0)

    cdef void put_state(self, Plane* plane, const Position* now, int view) noexcept nogil:
        cdef Bitboard en_passant = 0
        if self.canonical:
            if has_en_passant_flag(now):
                en_passant = bit(56 + (viewed_square(now.passed_square, view) & 7))
            plane = put_squares(plane, en_passant)
        else:
            plane = put_value(plane, now.mover)
        plane = put_value(plane, now.rule50 / 100.0 if self.input_format > 3 else now.rule50)
        plane = put_value(plane, now.mover if self.input_format >= 132 else 0)
        put_value(plane, 1)


cdef inline bint has_en_passant_flag(const Position* position) noexcept nogil:
    """Lc0 believes a FEN, and after a move asks only that a pawn stands by, pinned or not."""
    return position.passed_square != NO_SQUARE and (
        position.last_move == NO_MOVE
        or (ATTACKS.pawn[position.mover ^ 1][position.passed_square]
            & pieces(position, position.mover, PAWN)) != 0)


cdef bint is_repeat(const Position* line, int index) noexcept nogil:
    cdef int back
    if index < 4:
        return False
    for back in range(4, min(<int>line[index].rule50, index) + 1, 2):
        if line[index - back].key == line[index].key:
            return not has_en_passant_flag(&line[index - back])
    return False


cdef Plane* put_pieces(Plane* plane, const Position* position, int us, int view,
                       bint before_double_push) noexcept nogil:
    cdef int side, piece_type
    cdef Bitboard squares
    for side in range(2):
        for piece_type in range(6):
            squares = pieces(position, us ^ side, piece_type)
            if (before_double_push and piece_type == PAWN and us ^ side != position.mover
                    and has_en_passant_flag(position)):
                squares ^= bit(position.passed_square - 8) | bit(position.passed_square + 8)
            plane = put_squares(plane, viewed(squares, view))
    return plane


cdef inline Bitboard swap_bits(Bitboard squares, Bitboard lower, int distance) noexcept nogil:
    """Exchange each square of `lower` with the one `distance` above it."""
    cdef Bitboard differing = (squares ^ squares >> distance) & lower
    return squares ^ differing ^ differing << distance


cdef inline Bitboard viewed(Bitboard squares, int view) noexcept nogil:
    if view & REVERSE_FILES:
        squares = swap_bits(squares, 0x5555555555555555ULL, 1)
        squares = swap_bits(squares, 0x3333333333333333ULL, 2)
        squares = swap_bits(squares, 0x0F0F0F0F0F0F0F0FULL, 4)
    if view & REVERSE_RANKS:
        squares = flip_ranks(squares)
    if view & TRANSPOSE:
        squares = swap_bits(squares, 0x0055005500550055ULL, 9)
        squares = swap_bits(squares, 0x0000333300003333ULL, 18)
        squares = swap_bits(squares, 0x000000000F0F0F0FULL, 36)
    return squares


cdef inline int viewed_square(int square, int view) noexcept nogil:
    square ^= (7 if view & REVERSE_FILES else 0) | (56 if view & REVERSE_RANKS else 0)
    return 63 - (square >> 3 | (square & 7) << 3) if view & TRANSPOSE else square


cdef int canonical_view(const Position* position, int view) noexcept nogil:
    """Bring our king to the king's side and, with no pawns, to the triangle e1, h1, e4."""
    cdef int king = king_square(position, position.mover), diagonal
    if king & 7 < 4:
        view |= REVERSE_FILES
    if position.by_type[PAWN]:
        return view
    if viewed_square(king, view) >= 32:
        view ^= REVERSE_RANKS
    king = viewed_square(king, view)
    diagonal = (king & 7) + (king >> 3)
    if diagonal > 7 or diagonal == 7 and is_smaller_transposed(position, view):
        view |= TRANSPOSE
    return view


cdef bint is_smaller_transposed(const Position* position, int view) noexcept nogil:
    cdef Bitboard plain, transposed
    cdef Bitboard[7] tie_breaks = [
        occupied(position), position.by_color[position.mover], position.by_type[KING],
        position.by_type[QUEEN], position.by_type[ROOK], position.by_type[KNIGHT],
        position.by_type[BISHOP]]
    cdef int index
    for index in range(7):
        plain = viewed(tie_breaks[index], view)
        transposed = viewed(plain, TRANSPOSE)
        if transposed != plain:
            return transposed < plain
    return False


cdef inline uint16_t move_label(Move move, int view) noexcept nogil:
    cdef int origin = viewed_square(move_origin(move), view)
    cdef int target = viewed_square(move_target(move), view)
    if move_kind(move) == PROMOTION and promoted_type(move) != KNIGHT:
        return QUEENING_LABELS[origin][target] + QUEEN - promoted_type(move)
    return PLAIN_LABELS[origin][target]
