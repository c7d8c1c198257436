from libc.math cimport isfinite
from libc.string cimport memcpy

from batchmate.board.position cimport MAX_MOVES

import math

import numpy as np

cdef enum:
    PAGE_BYTES = 4096

cdef float RANK_CELLS[256][8]


cdef void fill_rank_cells() noexcept:
    cdef int squares, file
    for squares in range(256):
        for file in range(8):
            RANK_CELLS[squares][file] = squares >> file & 1


fill_rank_cells()


cdef object own_pages(tuple shape):
    """Zeros that share no page with other data, because a GPU's driver pins whole pages."""
    length = math.prod(shape) * sizeof(float)
    memory = np.zeros(length + 2 * PAGE_BYTES, np.uint8)
    start = -memory.ctypes.data % PAGE_BYTES
    return memory[start:start + length].view(np.float32).reshape(shape)


cdef class PlaneBatch(Batch):
    def __init__(self, int capacity, str planes, int plane_count, str policy, int policy_size):
        cdef float[:, :, :, ::1] cells = own_pages((capacity, plane_count, 8, 8))
        super().__init__(capacity)
        self.buffers = {planes: cells.base}
        self.planes, self.plane_count = &cells[0, 0, 0, 0], plane_count
        self.policy, self.policy_size = self.new_output(policy, policy_size), policy_size
        self.labels = np.zeros((capacity, MAX_MOVES), np.uint16)
        self.move_counts = np.zeros(capacity, np.intc)

    def tensors(self, int rows):
        return {name: buffer[:rows] for name, buffer in self.buffers.items()}

    cdef float* new_output(self, object name, int width) except? NULL:
        cdef float[:, ::1] values
        if name is None:
            return NULL
        values = own_pages((self.capacity, width))
        self.buffers[name] = values.base
        return &values[0, 0]

    cdef int claim(self, int count) noexcept nogil:
        self.move_counts[self.size] = count
        self.size += 1
        return self.size - 1

    cdef float* planes_of(self, int slot) noexcept nogil:
        return self.planes + <size_t>slot * self.plane_count * 64

    cdef bint read_logits(self, int slot, float* logits) noexcept nogil:
        cdef const float* policy = self.policy + <size_t>slot * self.policy_size
        cdef float total = 0
        cdef int index
        for index in range(self.move_counts[slot]):
            logits[index] = policy[self.labels[slot, index]]
            total += logits[index]
        return isfinite(total)


cdef float* put_squares(float* plane, Bitboard squares) noexcept nogil:
    cdef int rank
    for rank in range(8):
        memcpy(plane + 8 * rank, RANK_CELLS[squares >> 8 * rank & 255], 8 * sizeof(float))
    return plane + 64


cdef float* put_value(float* plane, float value) noexcept nogil:
    cdef int square
    for square in range(64):
        plane[square] = value
    return plane + 64


cdef uint64_t history_key(const Position* position, int repetitions) noexcept nogil:
    cdef uint64_t extra = position.rule50 // 10 * 4 + min(repetitions, 2)
    return position.key ^ extra * 0x9E3779B97F4A7C15ULL
