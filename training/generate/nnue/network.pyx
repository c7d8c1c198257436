from libc.string cimport memcpy

from batchmate.board.bitboards cimport BLACK, count_squares, pop_square
from batchmate.board.game cimport Game
from batchmate.board.position cimport (
    KING,
    color_on,
    king_square,
    move_origin,
    move_target,
    occupied,
)
from batchmate.board.prefetch cimport prefetch

import numpy as np

from batchmate.nn.encoding.alignment import aligned

cdef enum:
    OUTPUT_SCALE = 16
    PER_CACHE_LINE = 32

VECTOR_LEVEL = bm_vector_level()


cdef bytes in_blocks(weights):
    """From (units, inputs) to the kernels' order."""
    return weights.reshape(-1, 16, weights.shape[1] // 4, 4).transpose(0, 2, 1, 3).tobytes()


cdef int fill_head(Head* head, record) except -1:
    # The file has 15 squared inputs and then 15 plain ones, where the kernels have 16 of each.
    second = np.insert(record["second"][:, :30], [15, 30], 0, axis=1)
    cdef bytes first_blocks = in_blocks(record["first"]), second_blocks = in_blocks(second)
    memcpy(head.first, <const char*>first_blocks, len(first_blocks))
    memcpy(head.second, <const char*>second_blocks, len(second_blocks))
    head.first_biases = record["first_biases"].tolist()
    head.second_biases = record["second_biases"].tolist()
    head.last, head.last_bias = record["last"].tolist(), record["last_bias"]
    return 0


cdef inline int type_on(const Accumulator* accumulator, int square) noexcept nogil:
    cdef int piece_type, found = 0
    for piece_type in range(1, 6):
        found += piece_type * (accumulator.by_type[piece_type] >> square & 1)
    return found


cdef inline int row_of(int color, int king, int owner, int piece_type, int square) noexcept nogil:
    """As `color` sees the piece: from its own side of the board, with its king on the right."""
    cdef int turn = (56 if color == BLACK else 0) | (0 if king & 4 else 7)
    cdef int place = (7 - ((king ^ turn) >> 3)) * 4 + 7 - ((king ^ turn) & 7)
    cdef int kind = 2 * piece_type + ((owner != color) & (piece_type != KING))
    return 64 * (11 * place + kind) + (square ^ turn)


cdef inline void catch_up(Nnue self, Accumulator* new, const Accumulator* old,
                          const Position* position, int color, uint8_t* inputs) noexcept nogil:
    """`old` may be `new`, and has its king where `position` has."""
    cdef int king = old.king
    cdef Bitboard changed = old.by_color[BLACK] ^ position.by_color[BLACK], squares
    cdef int32_t material[BUCKETS]
    cdef int index, square, row
    cdef Rows rows
    for index in range(6):
        changed |= old.by_type[index] ^ position.by_type[index]
    memcpy(material, old.material, sizeof(material))
    rows.come_count = rows.gone_count = 0
    squares = changed & occupied(position)
    while squares:
        square = pop_square(&squares)
        row = row_of(color, king, color_on(position, square), position.type_on[square], square)
        rows.come[rows.come_count] = &self.table[row, 0]
        rows.come_count += 1
        for index in range(BUCKETS):
            material[index] += self.material[row, index]
    squares = changed & (old.by_color[0] | old.by_color[1])
    while squares:
        square = pop_square(&squares)
        row = row_of(color, king, old.by_color[BLACK] >> square & 1, type_on(old, square), square)
        rows.gone[rows.gone_count] = &self.table[row, 0]
        rows.gone_count += 1
        for index in range(BUCKETS):
            material[index] -= self.material[row, index]
    self.kernels.update(new.sums, old.sums, &rows, self.width // 2, inputs)
    memcpy(new.material, material, sizeof(material))
    memcpy(new.by_type, position.by_type, sizeof(new.by_type))
    memcpy(new.by_color, position.by_color, sizeof(new.by_color))
    new.king = king


cdef class Nnue:
    """`weights` are as `read_weights` gives them. Every `vector_level` gives the same scores."""

    def __init__(self, weights, int vector_level=VECTOR_LEVEL):
        cdef int color, index
        self.kernels = nnue_kernels(min(vector_level, VECTOR_LEVEL))
        self.width, self.units_per_pawn = len(weights.biases), weights.units_per_pawn
        self.table, self.material = weights.table, weights.material
        self.sums = aligned(np.tile(weights.biases, (2 * (64 + MAX_PLY), 1)))
        self.inputs = aligned(np.zeros(self.width, np.uint8))
        self.heads = aligned(np.zeros((BUCKETS, sizeof(Head)), np.uint8))
        for index in range(BUCKETS):
            fill_head(<Head*>&self.heads[index, 0], weights.heads[index])
        for color in range(2):
            for index in range(64 + MAX_PLY):
                self.accumulators[color][index].sums = &self.sums[2 * index + color, 0]
                self.accumulators[color][index].king = index

    cdef int evaluate(self, const Position* position, int ply, Accumulators* near) noexcept nogil:
        cdef int bucket = (count_squares(occupied(position)) - 1) // 4, color, king, material
        cdef Accumulator* old
        for color in range(2):
            king = king_square(position, color)
            if ply and near.of[color].king == king:
                old, near.of[color] = near.of[color], &self.accumulators[color][64 + ply]
            else:
                old = near.of[color] = &self.accumulators[color][king]
            catch_up(self, near.of[color], old, position, color,
                     &self.inputs[(color != position.mover) * self.width // 2])
        material = (near.of[position.mover].material[bucket]
                    - near.of[position.mover ^ 1].material[bucket])
        return (material // 2 + self.kernels.run_head(<const Head*>&self.heads[bucket, 0],
                                                      &self.inputs[0], self.width)) // OUTPUT_SCALE

    cdef void expect(self, const Position* position, Move move) noexcept nogil:
        cdef int color, row, line, piece_type = position.type_on[move_origin(move)]
        for color in range(2):
            row = row_of(color, king_square(position, color), position.mover, piece_type,
                         move_target(move))
            prefetch(&self.material[row, 0])
            for line in range(self.width // PER_CACHE_LINE):
                prefetch(&self.table[row, line * PER_CACHE_LINE])

    def score(self, Game game not None):
        cdef Accumulators near
        return self.evaluate(game.current(), 0, &near)
