"""The native network's table look-ups and their gradients, for training on a CPU.

PyTorch would store every row that is looked up; these sum them as they go. `tables.py` has the
plain forms, and is the only caller: no shape or row number is checked here.
"""

from libc.math cimport copysignf
from libc.stdint cimport int8_t, int16_t, int32_t, uint8_t
from libc.string cimport memcpy, memset

cdef enum:
    STEPS = 128  # the whole number that stands for a weight of 1
    LANES = 8    # a move's row is a multiple of this long


cdef inline void add_scaled(float* total, const float* row, float factor,
                            Py_ssize_t width) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(width):
        total[i] += factor * row[i]


cdef inline float dot(const float* first, const float* second, Py_ssize_t width) noexcept nogil:
    # The compiler may not reorder one running sum, but it can vectorise several.
    cdef float sums[LANES]
    cdef Py_ssize_t block, lane
    memset(sums, 0, sizeof(sums))
    for block in range(width // LANES):
        for lane in range(LANES):
            sums[lane] += first[block * LANES + lane] * second[block * LANES + lane]
    return ((sums[0] + sums[4]) + (sums[2] + sums[6])) + ((sums[1] + sums[5]) + (sums[3] + sums[7]))


cdef inline void fold_row(const float* own, const float* shared, const int32_t* factors,
                          Py_ssize_t count, Py_ssize_t width, float* row) noexcept nogil:
    cdef Py_ssize_t factor
    memcpy(row, own, width * sizeof(float))
    for factor in range(count):
        add_scaled(row, shared + factors[factor] * width, 1, width)


def fold(const float[:, ::1] own, const float[:, ::1] shared, const int32_t[:, ::1] factors,
         float[:, ::1] table):
    cdef Py_ssize_t row
    with nogil:
        for row in range(own.shape[0]):
            fold_row(&own[row, 0], &shared[0, 0], &factors[row, 0], factors.shape[1], own.shape[1],
                     &table[row, 0])


def fold_to_steps(const float[:, ::1] own, const float[:, ::1] shared,
                  const int32_t[:, ::1] factors, float[::1] scratch, int8_t[:, ::1] table):
    cdef Py_ssize_t row, i, width = own.shape[1]
    cdef float* weights = &scratch[0]
    cdef int8_t* steps
    cdef float scaled
    with nogil:
        for row in range(own.shape[0]):
            fold_row(&own[row, 0], &shared[0, 0], &factors[row, 0], factors.shape[1], width,
                     weights)
            steps = &table[row, 0]
            for i in range(width):
                scaled = weights[i] * STEPS
                steps[i] = <int8_t>max(-127, min(127, <int>(scaled + copysignf(0.5, scaled))))


def fold_backward(const float[:, ::1] table_grad, const int32_t[:, ::1] factors,
                  float[:, ::1] shared_grad):
    cdef Py_ssize_t row, factor
    with nogil:
        for row in range(table_grad.shape[0]):
            for factor in range(factors.shape[1]):
                add_scaled(&shared_grad[factors[row, factor], 0], &table_grad[row, 0], 1,
                           table_grad.shape[1])


def trunk(const int8_t[:, ::1] table, const int32_t[:, ::1] pieces, const uint8_t[:, ::1] present,
          int16_t[:, ::1] sums, float[:, ::1] out):
    cdef Py_ssize_t position, piece, i, width = table.shape[1]
    cdef const int8_t* row
    cdef int16_t* total
    cdef float* activation
    cdef int16_t clipped
    with nogil:
        for position in range(pieces.shape[0]):
            total, activation = &sums[position, 0], &out[position, 0]
            memset(total, 0, width * sizeof(int16_t))
            for piece in range(pieces.shape[1]):
                if present[position, piece]:
                    row = &table[pieces[position, piece], 0]
                    for i in range(width):
                        total[i] += row[i]
            for i in range(width):
                clipped = max(<int16_t>0, min(<int16_t>STEPS, total[i]))
                activation[i] = <float>(clipped * clipped) / <float>(STEPS * STEPS)


def trunk_backward(const float[:, ::1] out_grad, const int16_t[:, ::1] sums,
                   const int32_t[:, ::1] pieces, const uint8_t[:, ::1] present,
                   float[::1] scratch, float[:, ::1] table_grad):
    cdef Py_ssize_t position, piece, i, width = table_grad.shape[1]
    cdef float* sum_grad = &scratch[0]
    cdef const float* grad
    cdef const int16_t* total
    cdef int live
    with nogil:
        for position in range(pieces.shape[0]):
            grad, total = &out_grad[position, 0], &sums[position, 0]
            for i in range(width):
                live = total[i] if 0 <= total[i] <= STEPS else 0
                sum_grad[i] = grad[i] * live * <float>(2.0 / STEPS)
            for piece in range(pieces.shape[1]):
                if present[position, piece]:
                    add_scaled(&table_grad[pieces[position, piece], 0], sum_grad, 1, width)


def move_logits(const float[:, ::1] query, const float[:, ::1] table, const float[::1] biases,
                const int32_t[:, ::1] moves, const int32_t[:, ::1] tactics,
                const int32_t[::1] counts, float[:, ::1] logits):
    cdef Py_ssize_t position, move, width = table.shape[1]
    with nogil:
        for position in range(moves.shape[0]):
            for move in range(counts[position]):
                logits[position, move] = biases[tactics[position, move]] + dot(
                    &query[position, 0], &table[moves[position, move], 0], width)


def move_logits_backward(const float[:, ::1] logit_grad, const float[:, ::1] query,
                         const float[:, ::1] table, const int32_t[:, ::1] moves,
                         const int32_t[:, ::1] tactics, const int32_t[::1] counts,
                         float[:, ::1] query_grad, float[:, ::1] table_grad, float[::1] bias_grad):
    cdef Py_ssize_t position, move, row, width = table.shape[1]
    cdef float grad
    with nogil:
        for position in range(moves.shape[0]):
            for move in range(counts[position]):
                grad, row = logit_grad[position, move], moves[position, move]
                add_scaled(&query_grad[position, 0], &table[row, 0], grad, width)
                add_scaled(&table_grad[row, 0], &query[position, 0], grad, width)
                bias_grad[tactics[position, move]] += grad
