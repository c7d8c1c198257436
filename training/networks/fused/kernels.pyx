"""The loops around `kernels.h`. Its callers are in this folder: no shape or row is checked here."""

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memchr, memcpy


cdef extern from "training/networks/fused/kernels.h" nogil:
    enum:
        BLOCK
        TILE
        SEGMENT
        MOST_HIDDEN
    ctypedef uint32_t Pair
    ctypedef struct Index:
        const int32_t* starts
        const uint16_t* positions
        int rows
    ctypedef struct Adam:
        float decay, beta1, beta2, step, epsilon
    ctypedef struct Rows:
        float* weights
        float* means
        float* squares
        int rows
        Adam adam
    ctypedef struct Factorised:
        Rows own, shared
        const int32_t* factors
        int factor_count
    ctypedef struct Heads:
        float* from_summary
        float* hidden_bias
        float* outs
        float* out_bias
        float* wdl
        float* direct_wdl
        float* wdl_bias
        float* tactics
        float* moves
    ctypedef struct Network:
        int lines, hidden
        const Pair* from_trunk
        Heads heads
        const float* outs_transposed
    ctypedef struct Batch:
        int size
        const uint8_t* sums
        ptrdiff_t line_stride
        const float* summary
        const float* targets
        const float* results
        const int32_t* moves
        const int32_t* tactics
        const int32_t* counts
        ptrdiff_t stride
        const int64_t* best
        const float* shares
        ptrdiff_t share_stride
        float draw_weight, policy_weight
        Pair* by_unit
        Pair* by_position
    ctypedef struct Functions "Kernels":
        const char* name
        void (*look_up)(const int8_t*, const int32_t*, const int64_t*, int, uint8_t*) noexcept nogil
        float (*heads)(const Network*, const Batch*, int, int, const Heads*) noexcept nogil
        void (*backward)(const uint8_t*, const Pair*, const Pair*, const Pair*, int, int, float*,
                         Pair*) noexcept nogil
        void (*gather)(const Pair*, const Index*, int, float*) noexcept nogil
        void (*update)(const Factorised*, const float*, const uint8_t*, float*) noexcept nogil
        void (*fold)(const Factorised*, float*) noexcept nogil
        void (*fold_to_bytes)(const Factorised*, int8_t*) noexcept nogil
    int bm_vector_level()
    const Functions* bm_kernels_for(int level)

BLOCK_WIDTH, TILE_SIZE, SEGMENT_SIZE, WIDEST_HIDDEN = BLOCK, TILE, SEGMENT, MOST_HIDDEN
BEST_LEVEL = bm_vector_level()


def unpad(const int32_t[:, ::1] lists, const uint8_t[:, ::1] present, int32_t[::1] rows,
          int64_t[::1] starts):
    """Puts the lists end to end. Each one's `present` is 1s and then 0s."""
    cdef Py_ssize_t n, length, width = present.shape[1]
    cdef const uint8_t* end
    with nogil:
        starts[0] = 0
        for n in range(present.shape[0]):
            end = <const uint8_t*>memchr(&present[n, 0], 0, width)
            length = end - &present[n, 0] if end else width
            memcpy(&rows[starts[n]], &lists[n, 0], length * sizeof(int32_t))
            starts[n + 1] = starts[n] + length


def invert(const int32_t[::1] rows, const int64_t[::1] starts, int32_t[::1] row_starts,
           uint16_t[::1] positions):
    """Sorts a segment's positions by the rows that they have. `row_starts` is zeros, two longer
    than the table."""
    cdef Py_ssize_t n, i
    cdef int32_t* ends = &row_starts[1]
    with nogil:
        for i in range(starts[0], starts[starts.shape[0] - 1]):
            ends[rows[i] + 1] += 1
        for i in range(1, row_starts.shape[0]):
            row_starts[i] += row_starts[i - 1]
        for n in range(starts.shape[0] - 1):
            for i in range(starts[n], starts[n + 1]):
                positions[ends[rows[i]]] = <uint16_t>n
                ends[rows[i]] += 1


cdef Rows rows_of(float[:, :, ::1] state):
    """`state` is the weights, and Adam's two averages."""
    cdef Rows rows
    rows.weights, rows.means, rows.squares = &state[0, 0, 0], &state[1, 0, 0], &state[2, 0, 0]
    rows.rows = state.shape[1]
    return rows


cdef Factorised table_of(own, shared, const int32_t[:, ::1] factors):
    return Factorised(rows_of(own), rows_of(shared), &factors[0, 0], factors.shape[1])


cdef float* floats(array) except NULL:
    cdef uint8_t[::1] content = memoryview(array).cast("B")
    return <float*>&content[0]


cdef Heads heads_of(arrays):
    return Heads(floats(arrays[0]), floats(arrays[1]), floats(arrays[2]), floats(arrays[3]),
                 floats(arrays[4]), floats(arrays[5]), floats(arrays[6]), floats(arrays[7]),
                 floats(arrays[8]))


cdef class Kernels:
    """Those of the best vector level that is at most `level`."""

    cdef const Functions* run

    def __init__(self, int level=BEST_LEVEL):
        self.run = bm_kernels_for(min(level, BEST_LEVEL))

    @property
    def name(self):
        return self.run.name.decode()

    def look_up(self, const int8_t[:, ::1] table, const int32_t[::1] rows,
                const int64_t[::1] starts, uint8_t[:, ::1] sums):
        with nogil:
            self.run.look_up(&table[0, 0], &rows[0], &starts[0], starts.shape[0] - 1, &sums[0, 0])

    def heads(self, const uint8_t[:, :, ::1] sums, const Pair[:, ::1] from_trunk,
              weights, outs_transposed, sample, float draw_weight, float policy_weight, int start,
              int stop, grads, Pair[:, ::1] by_unit, Pair[:, ::1] by_position):
        """`weights` and `grads` are arrays in the order of `Heads`."""
        cdef const int32_t[:, ::1] moves = sample["moves"], tactics = sample["tactics"]
        cdef const int32_t[::1] counts = sample["counts"]
        cdef const int64_t[::1] best = sample["best"]
        cdef Network network = Network(sums.shape[0], from_trunk.shape[1], &from_trunk[0, 0],
                                       heads_of(weights), floats(outs_transposed))
        cdef Batch batch = Batch(
            counts.shape[0], &sums[0, 0, 0], sums.strides[0], floats(sample["summary"]),
            floats(sample["target"]), floats(sample["result"]), &moves[0, 0], &tactics[0, 0],
            &counts[0], moves.shape[1], &best[0], NULL, 0, draw_weight, policy_weight,
            &by_unit[0, 0], &by_position[0, 0])
        cdef Heads sums_of_grads = heads_of(grads)
        cdef float loss
        if "policy" in sample:
            batch.shares, batch.share_stride = floats(sample["policy"]), sample["policy"].shape[1]
        with nogil:
            loss = self.run.heads(&network, &batch, start, stop, &sums_of_grads)
        return loss

    def backward(self, const uint8_t[:, :] sums, const Pair[:, ::1] weights,
                 const Pair[:, ::1] by_unit, const Pair[:, ::1] by_position,
                 float[:, ::1] weight_grad, Pair[:, ::1] columns):
        with nogil:
            self.run.backward(&sums[0, 0], &weights[0, 0], &by_unit[0, 0], &by_position[0, 0],
                              weight_grad.shape[1], sums.shape[0], &weight_grad[0, 0],
                              &columns[0, 0])

    def gather(self, const Pair[:, ::1] columns, const int32_t[::1] starts,
               const uint16_t[::1] positions, bint add, float[:, ::1] grad):
        cdef Index index = Index(&starts[0], &positions[0], grad.shape[0])
        with nogil:
            self.run.gather(&columns[0, 0], &index, add, &grad[0, 0])

    def update(self, own, shared, factors, Adam own_adam, Adam shared_adam,
               const float[:, ::1] grad, const uint8_t[::1] seen, float[:, ::1] scratch):
        cdef Factorised table = table_of(own, shared, factors)
        table.own.adam, table.shared.adam = own_adam, shared_adam
        with nogil:
            self.run.update(&table, &grad[0, 0], &seen[0], &scratch[0, 0])

    def fold(self, own, shared, factors, float[:, ::1] out):
        cdef Factorised table = table_of(own, shared, factors)
        with nogil:
            self.run.fold(&table, &out[0, 0])

    def fold_to_bytes(self, own, shared, factors, int8_t[:, :] half_lines):
        cdef Factorised table = table_of(own, shared, factors)
        with nogil:
            self.run.fold_to_bytes(&table, &half_lines[0, 0])
