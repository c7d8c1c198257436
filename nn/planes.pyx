from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport isfinite

from batchmate.board.bitboards cimport pop_square
from batchmate.board.position cimport MAX_MOVES

import math

import numpy as np

cdef enum:
    PAGE_BYTES = 4096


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
        self.cells, self.plane_count = &cells[0, 0, 0, 0], plane_count
        self.policy, self.policy_size = self.new_output(policy, policy_size), policy_size
        self.labels = np.zeros((capacity, MAX_MOVES), np.uint16)
        self.move_counts = np.zeros(capacity, np.intc)
        self.stored = <Plane*>PyMem_Calloc(capacity * plane_count, sizeof(Plane))
        if not self.stored:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.stored)

    def tensors(self, int rows):
        return {name: buffer[:rows] for name, buffer in self.buffers.items()}

    cdef float* new_output(self, object name, int width) except? NULL:
        cdef float[:, ::1] values
        if name is None:
            return NULL
        values = own_pages((self.capacity, width))
        self.buffers[name] = values.base
        return &values[0, 0]

    cdef int store(self, const Plane* planes, int count) noexcept nogil:
        cdef size_t first = <size_t>self.size * self.plane_count
        cdef int index
        for index in range(self.plane_count):
            update(self.cells + 64 * (first + index), self.stored[first + index], planes[index])
            self.stored[first + index] = planes[index]
        self.move_counts[self.size] = count
        self.size += 1
        return self.size - 1

    cdef bint read_logits(self, int slot, float* logits) noexcept nogil:
        cdef const float* policy = self.policy + <size_t>slot * self.policy_size
        cdef float total = 0
        cdef int index
        for index in range(self.move_counts[slot]):
            logits[index] = policy[self.labels[slot, index]]
            total += logits[index]
        return isfinite(total)


cdef inline void update(float* cells, Plane old, Plane new) noexcept nogil:
    """A large batch does not fit the CPU's cache, so only the cells that change are touched."""
    cdef Bitboard changed = old.squares ^ new.squares
    cdef int square
    if old.value != new.value:
        changed = old.squares | new.squares
    if changed == EVERY_SQUARE and (new.squares == EVERY_SQUARE or not new.squares):
        for square in range(64):
            cells[square] = new.value if new.squares else 0
        return
    while changed:
        square = pop_square(&changed)
        cells[square] = new.value * (new.squares >> square & 1)


cdef uint64_t history_key(const Position* position, int repetitions) noexcept nogil:
    cdef uint64_t extra = position.rule50 // 10 * 4 + min(repetitions, 2)
    return position.key ^ extra * 0x9E3779B97F4A7C15ULL
