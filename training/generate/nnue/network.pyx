from libc.stdint cimport int64_t

from batchmate.board.bitboards cimport BLACK, count_squares, pop_square
from batchmate.board.game cimport Game
from batchmate.board.position cimport KING, MAX_PIECES, king_square, occupied, pieces

import numpy as np

from batchmate.nn.encoding.alignment import aligned

cdef enum:
    HALF = WIDTH // 2
    ONE = 127           # the most that an activation can be
    WEIGHT_BITS = 6     # after the point
    OUTPUT_SCALE = 16
    DIRECT_SCALE = 600  # of the first layer's last unit, which skips the other layers


cdef inline int16_t clip(int64_t value) noexcept nogil:
    return <int16_t>max(0, min(value, ONE))


cdef inline int32_t dot(const int16_t* first, const int16_t* second, int width) noexcept nogil:
    cdef int32_t total = 0
    cdef Py_ssize_t i
    for i in range(width):
        total += first[i] * second[i]
    return total


cdef inline void multiply_halves(const int16_t* sums, int16_t* out) noexcept nogil:
    cdef int16_t low, high
    cdef Py_ssize_t i
    for i in range(HALF):
        low = max(<int16_t>0, min(sums[i], <int16_t>ONE))
        high = max(<int16_t>0, min(sums[HALF + i], <int16_t>ONE))
        out[i] = <int16_t>(low * high) >> 7


cdef inline void dot_four(const int16_t* inputs, const int16_t* rows,
                          int32_t* out) noexcept nogil:
    """Four rows at once, so that each input is loaded a quarter as often."""
    cdef int32_t a = 0, b = 0, c = 0, d = 0
    cdef Py_ssize_t i
    for i in range(WIDTH):
        a += inputs[i] * rows[i]
        b += inputs[i] * rows[WIDTH + i]
        c += inputs[i] * rows[2 * WIDTH + i]
        d += inputs[i] * rows[3 * WIDTH + i]
    out[0], out[1], out[2], out[3] = a, b, c, d


cdef int run_head(const Head* head, const int16_t* weights, const int16_t* inputs) noexcept nogil:
    cdef int32_t first[16]
    cdef int16_t middle[32]
    cdef int16_t second[32]
    cdef int64_t total
    cdef int unit
    for unit in range(0, 16, 4):
        dot_four(inputs, weights + unit * WIDTH, &first[unit])
    for unit in range(15):
        total = first[unit] + head.first_biases[unit]
        middle[unit] = clip(total * total >> 2 * WEIGHT_BITS + 7)
        middle[15 + unit] = clip(total >> WEIGHT_BITS)
    middle[30] = middle[31] = 0
    for unit in range(32):
        total = head.second_biases[unit] + dot(middle, head.second[unit], 32)
        second[unit] = clip(total >> WEIGHT_BITS)
    total = first[15] + head.first_biases[15]
    return (head.last_bias + dot(second, head.last, 32)
            + <int>(total * DIRECT_SCALE * OUTPUT_SCALE // (ONE << WEIGHT_BITS)))


cdef inline void change_rows(int16_t* sums, const int16_t* gone,
                             const int16_t* come) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(WIDTH):
        sums[i] += come[i] - gone[i]


cdef class Nnue:
    """`weights` are as `read_weights` gives them."""

    def __init__(self, weights):
        cdef int index
        heads = weights["heads"]
        # A last row of zeros pairs off with a piece that only comes or only goes.
        self.table = aligned(np.pad(weights["table"], ((0, 1), (0, 0))))
        self.material = np.pad(weights["material"], ((0, 1), (0, 0)))
        self.first_layers = aligned(heads["first"].astype(np.int16))
        self.sums = aligned(np.tile(weights["biases"], (2 * 64, 1)))
        for index in range(BUCKETS):
            self.heads[index] = {name: heads[index][name].tolist() for name in heads.dtype.names}

    cdef int update_view(self, const Position* position, int color) noexcept nogil:
        """Apply the changes since this king last stood here, and return the view's number."""
        cdef int king = king_square(position, color), number = 64 * color + king
        cdef int turn = (56 if color == BLACK else 0) | (0 if king & 4 else 7)
        cdef int place = (7 - ((king ^ turn) >> 3)) * 4 + 7 - ((king ^ turn) & 7)
        cdef View* view = &self.views[number]
        cdef int rows[2][2 * MAX_PIECES]  # those that have gone, and those that have come
        cdef int counts[2]
        cdef int owner, piece_type, square, first, present, index, gone, come, bucket
        cdef Bitboard now, changed
        counts[0] = counts[1] = 0
        for owner in range(2):
            for piece_type in range(6):
                now = pieces(position, owner, piece_type)
                changed = now ^ view.pieces[owner][piece_type]
                view.pieces[owner][piece_type] = now
                first = 64 * (11 * place + 2 * piece_type + (owner != color and piece_type != KING))
                while changed:
                    square = pop_square(&changed)
                    present = now >> square & 1
                    rows[present][counts[present]] = first + (square ^ turn)
                    counts[present] += 1
        for index in range(max(counts[0], counts[1])):
            gone = rows[0][index] if index < counts[0] else self.table.shape[0] - 1
            come = rows[1][index] if index < counts[1] else self.table.shape[0] - 1
            change_rows(&self.sums[number, 0], &self.table[gone, 0], &self.table[come, 0])
            for bucket in range(BUCKETS):
                view.material[bucket] += self.material[come, bucket] - self.material[gone, bucket]
        return number

    cdef int evaluate(self, const Position* position) noexcept nogil:
        cdef int own = self.update_view(position, position.mover)
        cdef int other = self.update_view(position, position.mover ^ 1)
        cdef int bucket = (count_squares(occupied(position)) - 1) // 4
        cdef int material = self.views[own].material[bucket] - self.views[other].material[bucket]
        cdef int16_t inputs[WIDTH]
        multiply_halves(&self.sums[own, 0], inputs)
        multiply_halves(&self.sums[other, 0], inputs + HALF)
        return (material // 2 + run_head(&self.heads[bucket], &self.first_layers[bucket, 0, 0],
                                         inputs)) // OUTPUT_SCALE

    def score(self, Game game not None):
        return self.evaluate(game.current())
