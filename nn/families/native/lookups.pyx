"""A batch that does the native network's table look-ups itself, and leaves its layers to the graph.

ONNX Runtime copies every row that it looks up, which takes longer than all of the layers.
"""

from libc.math cimport isfinite
from libc.stdint cimport int16_t, int32_t, uint16_t

from batchmate.board.position cimport MAX_MOVES, Move, Position
from batchmate.nn.encoding.batch cimport Batch, Evaluation
from batchmate.nn.families.native.features cimport MAX_FEATURES, SUMMARY_SIZE, Features, encode

import numpy as np

from batchmate.common.errors import ModelError
from batchmate.nn.encoding.alignment import aligned
from batchmate.nn.families.native.features import PIECE_AXES
from batchmate.nn.families.native.moves import MOVE_CLASSES, PATHS, TACTIC_AXES

cdef enum:
    FULL = 128   # the sum at which a unit of the trunk is clipped
    OFFSET = 128  # added to each weight of the piece table, so that none is negative
    PAIRS = 32   # of weights, in a cache line
    QUERY_WIDTH = 32
    LANES = 4


cdef class Tables:
    """Shared by all of a network's batches. Raises ModelError for shapes that it cannot use."""

    cdef readonly int width
    cdef const uint16_t[:, ::1] pieces
    cdef const float[:, ::1] moves
    cdef const float[::1] tactics

    def __init__(self, pieces, moves, tactics):
        self.width = pieces.shape[pieces.ndim - 1]
        if (pieces.shape != (np.prod(PIECE_AXES), self.width) or self.width % (2 * PAIRS)
                or moves.shape != (len(PATHS) * MOVE_CLASSES, QUERY_WIDTH)
                or tactics.shape != (np.prod(TACTIC_AXES),)):
            raise ModelError("its tables have other shapes than the look-ups are made for")
        halves = (pieces.astype(np.int16) + OFFSET).astype(np.uint16).reshape(-1, 2, PAIRS)
        self.pieces = aligned((halves[:, 0] | halves[:, 1] << 8).reshape(len(pieces), -1))
        self.moves, self.tactics = aligned(moves), aligned(tactics)


cdef inline float activation(uint16_t total, int count) noexcept nogil:
    cdef int16_t clipped = max(<int16_t>0, min(<int16_t>FULL, <int16_t>(total - OFFSET * count)))
    return <int16_t>(clipped * clipped)


cdef inline void sum_line(const uint16_t* table, Py_ssize_t stride, const int32_t* rows, int count,
                          float* out) noexcept nogil:
    """Two weights share each 16-bit number, so that no byte has to be widened.

    The sum of the whole numbers, less that of their high bytes, is the sum of their low bytes.
    """
    cdef uint16_t whole[PAIRS]
    cdef uint16_t high[PAIRS]
    cdef const uint16_t* line
    cdef int piece, i
    for i in range(PAIRS):
        whole[i] = high[i] = 0
    for piece in range(count):
        line = table + rows[piece] * stride
        # GCC vectorises these two loops, but not one that does both.
        for i in range(PAIRS):
            whole[i] += line[i]
        for i in range(PAIRS):
            high[i] += line[i] >> 8
    for i in range(PAIRS):
        out[i] = activation(whole[i] - (high[i] << 8), count)
        out[PAIRS + i] = activation(high[i], count)


cdef inline void multiply(const float* first, const float* second, float* sums) noexcept nogil:
    """A dot product, left in LANES parts: the compiler may not reorder one running sum."""
    cdef const float* a
    cdef const float* b
    cdef int lane
    for lane in range(LANES):
        a, b = first + lane, second + lane
        sums[lane] = (((a[0] * b[0] + a[4] * b[4]) + (a[8] * b[8] + a[12] * b[12]))
                      + ((a[16] * b[16] + a[20] * b[20]) + (a[24] * b[24] + a[28] * b[28])))


cdef class LookUpBatch(Batch):
    cdef Tables tables
    cdef int32_t[:, ::1] moves, tactics
    cdef int[::1] counts
    cdef float[:, ::1] trunk, summary, wdl, query

    def __init__(self, Tables tables not None, int capacity):
        super().__init__(capacity)
        self.tables = tables
        self.moves = np.empty((capacity, MAX_MOVES), np.int32)
        self.tactics = np.empty((capacity, MAX_MOVES), np.int32)
        self.counts = np.zeros(capacity, np.intc)
        self.trunk = np.zeros((capacity, tables.width), np.float32)
        self.summary = np.zeros((capacity, SUMMARY_SIZE), np.float32)
        self.wdl = np.zeros((capacity, 3), np.float32)
        self.query = np.zeros((capacity, QUERY_WIDTH), np.float32)

    cdef int add(self, const Position* line, int length, const Move* moves,
                 int count) noexcept nogil:
        cdef int32_t rows[MAX_FEATURES]
        cdef int block, slot = self.size
        cdef Features out = Features(&rows[0], &self.summary[slot, 0], &self.moves[slot, 0],
                                     &self.tactics[slot, 0])
        cdef int pieces = encode(&line[length - 1], moves, count, &out)
        for block in range(self.tables.width // (2 * PAIRS)):
            sum_line(&self.tables.pieces[0, PAIRS * block], self.tables.width // 2, rows, pieces,
                     &self.trunk[slot, 2 * PAIRS * block])
        self.counts[slot] = count
        self.size += 1
        return slot

    cdef bint read(self, int slot, Evaluation* evaluation, float* logits) noexcept nogil:
        cdef const float* table = &self.tables.moves[0, 0]
        cdef const float* biases = &self.tables.tactics[0]
        cdef const int32_t* rows = &self.moves[slot, 0]
        cdef const int32_t* tactics = &self.tactics[slot, 0]
        cdef float query[QUERY_WIDTH]
        cdef float sums[MAX_MOVES][LANES]
        cdef float total = 0
        cdef int index, count = self.counts[slot]
        for index in range(QUERY_WIDTH):
            query[index] = self.query[slot, index]
        evaluation.q = self.wdl[slot, 0] - self.wdl[slot, 2]
        evaluation.draw = self.wdl[slot, 1]
        evaluation.moves_left = -1
        for index in range(count):
            multiply(query, table + QUERY_WIDTH * rows[index], sums[index])
        for index in range(count):
            logits[index] = ((sums[index][0] + sums[index][1]) + (sums[index][2] + sums[index][3])
                             + biases[tactics[index]])
            total += logits[index]
        return isfinite(total + evaluation.q + evaluation.draw)

    def prepare(self, int rows):
        if not self.size <= rows <= self.capacity:
            raise ValueError(f"{rows} rows are not between the batch's size and its capacity")
        return rows

    def tensors(self, int rows):
        return {
            "trunk": self.trunk.base[:rows],
            "summary": self.summary.base[:rows],
            "wdl": self.wdl.base[:rows],
            "query": self.query.base[:rows],
        }
