"""CrazyAra's input planes. Where its trainer and its engine differ, this follows the trainer."""

from libc.math cimport expf, fabsf, isfinite
from libc.stdint cimport uint16_t, uint64_t
from libc.string cimport memcmp

from batchmate.board.bitboards cimport BLACK, LIGHT_SQUARES, WHITE, Bitboard, bit, count_squares
from batchmate.board.position cimport (
    BISHOP,
    CASTLING,
    KING,
    NO_MOVE,
    NO_SQUARE,
    PROMOTION,
    Move,
    Position,
    castled_king_square,
    move_kind,
    move_origin,
    move_target,
    pieces,
    play,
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
    seen_by,
)

from batchmate.nn.families.crazyara.policy import FLAT_SIZE, flat_labels, map_labels

# Each version of the input is known by its number of planes.
cdef enum:
    VERSION_1_0 = 39
    VERSION_2_7 = 33
    VERSION_2_8 = 38
    VERSION_3_0 = 52

cdef enum:
    PIECE_PLANES = 12

PLANE_COUNTS = (VERSION_1_0, VERSION_2_7, VERSION_2_8, VERSION_3_0)

# By flatness, promotion (0 for none, else the piece type), origin and target.
cdef uint16_t LABELS[2][5][64][64]

for flat, labels in enumerate([map_labels(), flat_labels()]):
    for (origin, target, piece), label in labels.items():
        LABELS[flat][["", "n", "b", "r", "q"].index(piece)][origin][target] = label


cdef class CrazyAraBatch(PlaneBatch):
    """The names are those of the network's tensors; `joined` holds both `wdl` and `plies`."""

    cdef bint flat
    cdef float* value
    cdef float* wdl
    cdef float* plies
    cdef int wdl_stride, plies_stride

    def __init__(self, int capacity, *, planes, int plane_count, policy, int policy_size, value,
                 wdl=None, plies=None, joined=None):
        if plane_count not in PLANE_COUNTS:
            raise ValueError(f"no version of the input has {plane_count} planes")
        super().__init__(capacity, planes, plane_count, PIECE_PLANES, policy, policy_size)
        self.flat = policy_size == FLAT_SIZE
        self.value = self.new_tensor(value, 1)
        if joined:
            self.wdl, self.wdl_stride = self.new_tensor(joined, 4), 4
            self.plies, self.plies_stride = self.wdl + 3, 4
        else:
            self.wdl, self.wdl_stride = self.new_tensor(wdl, 3), 3
            self.plies, self.plies_stride = self.new_tensor(plies, 1), 1

    cdef int add(self, const Position* line, int length, const Move* moves,
                 int count) noexcept nogil:
        cdef const Position* now = &line[length - 1]
        cdef Plane planes[MAX_PLANES]
        cdef int index, slot
        cdef Plane* plane = put_pieces(planes, now)
        if self.plane_count == VERSION_1_0:
            put_version_1(plane, line, length, self.chess960)
        elif self.plane_count == VERSION_3_0:
            put_version_3(plane, line, length, self.chess960)
        else:
            plane = put_version_2(plane, line, length, self.chess960)
            plane = put_mobility(plane, now, moves, count, self.chess960)
            if self.plane_count == VERSION_2_8:
                put_material(plane, now, False)
        slot = self.store(planes, count)
        for index in range(count):
            self.labels[slot, index] = self.label(moves[index], 56 * now.mover)
        return slot

    cdef inline uint16_t label(self, Move move, int flip) noexcept nogil:
        cdef int promotion = promoted_type(move) if move_kind(move) == PROMOTION else 0
        cdef int target = written_target(move, self.chess960)
        return LABELS[self.flat][promotion][move_origin(move) ^ flip][target ^ flip]

    cdef bint read(self, int slot, Evaluation* evaluation, float* logits) noexcept nogil:
        cdef const float* wdl
        cdef float draw = 0
        if self.wdl:
            wdl = self.wdl + slot * self.wdl_stride
            draw = 1 / (1 + expf(wdl[0] - wdl[1]) + expf(wdl[2] - wdl[1]))
        evaluation.q = self.value[slot]
        # The value may come from a head of its own, and the three chances must still add up.
        evaluation.draw = max(0, min(draw, 1 - fabsf(evaluation.q)))
        evaluation.moves_left = 100 * self.plies[slot * self.plies_stride] if self.plies else -1
        return (self.read_logits(slot, logits)
                and isfinite(evaluation.q + draw + evaluation.moves_left))

    cdef uint64_t cache_key(self, const Position* line, int length) noexcept nogil:
        return history_key(&line[length - 1], count_repeats(line, length)) ^ self.chess960


cdef void put_version_1(Plane* plane, const Position* line, int length,
                        bint chess960) noexcept nogil:
    cdef const Position* now = &line[length - 1]
    plane = put_repeats(plane, line, length)
    plane = put_square(plane, now.mover, now.passed_square)
    plane = put_value(plane, now.mover == WHITE)
    plane = put_value(plane, (now.ply // 2 + 1) / 500.0)
    plane = put_castling(plane, now)
    plane = put_value(plane, now.rule50 / 50.0)
    plane = put_value(plane, chess960)
    put_past_moves(plane, line, length, 8, chess960)


cdef Plane* put_version_2(Plane* plane, const Position* line, int length,
                          bint chess960) noexcept nogil:
    cdef const Position* now = &line[length - 1]
    plane = put_square(plane, now.mover, now.en_passant)
    plane = put_castling(plane, now)
    plane = put_past_moves(plane, line, length, 1, chess960)
    plane = put_value(plane, chess960)
    return put_features(plane, now)


cdef void put_version_3(Plane* plane, const Position* line, int length,
                        bint chess960) noexcept nogil:
    cdef const Position* now = &line[length - 1]
    plane = put_repeats(plane, line, length)
    plane = put_square(plane, now.mover, now.en_passant)
    plane = put_castling(plane, now)
    plane = put_value(plane, now.rule50 / 50.0)
    plane = put_past_moves(plane, line, length, 8, chess960)
    plane = put_value(plane, chess960)
    plane = put_features(plane, now)
    put_material(plane, now, False)


cdef inline int written_target(Move move, bint chess960) noexcept nogil:
    if move_kind(move) == CASTLING and not chess960:
        return castled_king_square(move)
    return move_target(move)


cdef int count_repeats(const Position* line, int length) noexcept nogil:
    """Only placement and mover count here, not the rights to castle or capture en passant."""
    cdef const Position* now = &line[length - 1]
    cdef const Position* past
    cdef int back, count = 0
    for back in range(4, min(<int>now.rule50, length - 1) + 1, 2):
        past = now - back
        count += (past.by_color[WHITE] == now.by_color[WHITE]
                  and not memcmp(past.by_type, now.by_type, sizeof(now.by_type)))
    return count


cdef Plane* put_repeats(Plane* plane, const Position* line, int length) noexcept nogil:
    cdef int repeats = count_repeats(line, length)
    return put_value(put_value(plane, repeats >= 1), repeats >= 2)


cdef Plane* put_square(Plane* plane, int us, int square) noexcept nogil:
    return put_squares(plane, 0 if square == NO_SQUARE else seen_by(us, bit(square)))


cdef Plane* put_pieces(Plane* plane, const Position* now) noexcept nogil:
    cdef int side, piece_type, us = now.mover
    for side in range(2):
        for piece_type in range(6):
            plane = put_squares(plane, seen_by(us, pieces(now, us ^ side, piece_type)))
    return plane


cdef Plane* put_castling(Plane* plane, const Position* now) noexcept nogil:
    cdef Bitboard rooks, before_king
    cdef int side
    for side in range(2):
        rooks = now.castling & now.by_color[now.mover ^ side]
        before_king = pieces(now, now.mover ^ side, KING) - 1
        plane = put_value(plane, rooks & ~before_king != 0)
        plane = put_value(plane, rooks & before_king != 0)
    return plane


cdef Plane* put_past_moves(Plane* plane, const Position* line, int length, int plies,
                           bint chess960) noexcept nogil:
    cdef int back, us = line[length - 1].mover
    cdef Move move
    for back in range(plies):
        move = line[length - 1 - back].last_move if back < length else NO_MOVE
        plane = put_square(plane, us, move_origin(move) if move else NO_SQUARE)
        plane = put_square(plane, us, written_target(move, chess960) if move else NO_SQUARE)
    return plane


cdef Plane* put_features(Plane* plane, const Position* now) noexcept nogil:
    cdef int us = now.mover
    plane = put_squares(plane, seen_by(us, now.by_color[us]))
    plane = put_squares(plane, seen_by(us, now.by_color[us ^ 1]))
    plane = put_squares(plane, LIGHT_SQUARES)
    plane = put_material(plane, now, True)
    plane = put_value(plane, count_squares(pieces(now, WHITE, BISHOP)) == 1
                      and count_squares(pieces(now, BLACK, BISHOP)) == 1
                      and count_squares(now.by_type[BISHOP] & LIGHT_SQUARES) == 1)
    return put_squares(plane, seen_by(us, now.checkers))


cdef Plane* put_material(Plane* plane, const Position* now, bint less_theirs) noexcept nogil:
    cdef int piece_type, count
    for piece_type in range(KING):
        count = count_squares(pieces(now, now.mover, piece_type))
        if less_theirs:
            count -= count_squares(pieces(now, now.mover ^ 1, piece_type))
        plane = put_value(plane, count / 8.0)
    return plane


cdef Plane* put_mobility(Plane* plane, const Position* now, const Move* moves, int count,
                         bint chess960) noexcept nogil:
    """Where the checking moves start and end, and how many moves there are."""
    cdef Bitboard origins = 0, targets = 0
    cdef Position after
    cdef int index
    for index in range(count):
        after = now[0]
        play(&after, moves[index])
        if after.checkers:
            origins |= bit(move_origin(moves[index]))
            targets |= bit(written_target(moves[index], chess960))
    plane = put_squares(plane, seen_by(now.mover, origins))
    plane = put_squares(plane, seen_by(now.mover, targets))
    return put_value(plane, count / 64.0)
