from libc.math cimport isfinite

from batchmate.board.position cimport MAX_MOVES
from batchmate.board.prefetch cimport prefetch

import numpy as np

from batchmate.nn.encoding.alignment import own_pages

cdef float RANK_CELLS[256][8]

for bits in range(256):
    RANK_CELLS[bits] = [bits >> file & 1 for file in range(8)]


cdef class PlaneBatch(Batch):
    def __init__(self, int capacity, str planes, int plane_count, int plain_planes, str policy,
                 int policy_size):
        cdef uint64_t[:, ::1] bitboards
        super().__init__(capacity)
        self.buffers = {}
        self.plane_count, self.plain_planes = plane_count, plain_planes
        if planes is None:
            bitboards = own_pages((capacity, plane_count), np.uint64)
            self.bitboards = &bitboards[0, 0]
            self.buffers["bitboards"] = bitboards.base.view(np.uint8)
            self.values = self.new_tensor("values", 1 + plane_count - plain_planes)
            self.buffers["values"][:] = 1
        else:
            self.cells = self.new_tensor(planes, 64 * plane_count)
            self.buffers[planes] = self.buffers[planes].reshape(capacity, plane_count, 8, 8)
        self.policy, self.policy_size = self.new_tensor(policy, policy_size), policy_size
        self.labels = np.zeros((capacity, MAX_MOVES), np.uint16)
        self.move_counts = np.zeros(capacity, np.intc)

    def tensors(self, int rows):
        return {name: buffer[:rows] for name, buffer in self.buffers.items()}

    cdef float* new_tensor(self, object name, int width) except? NULL:
        cdef float[:, ::1] values
        if name is None:
            return NULL
        values = own_pages((self.capacity, width), np.float32)
        self.buffers[name] = values.base
        return &values[0, 0]

    cdef int store(self, const Plane* planes, int count) noexcept nogil:
        cdef size_t slot = self.size
        cdef int index, total = self.plane_count, plain = self.plain_planes
        if self.cells:
            for index in range(total):
                spell_out(self.cells + (slot * total + index) * 64, planes[index])
        else:
            for index in range(total):
                self.bitboards[slot * total + index] = planes[index].squares
            for index in range(plain, total):
                self.values[slot * (1 + total - plain) + 1 + index - plain] = planes[index].value
        self.move_counts[slot] = count
        self.size += 1
        return slot

    cdef bint read_logits(self, int slot, float* logits) noexcept nogil:
        cdef const float* policy = self.policy + <size_t>slot * self.policy_size
        cdef float total = 0
        cdef int index
        # A policy is far larger than the few logits read from it, so each would miss the cache.
        if slot + 1 < self.size:
            for index in range(self.move_counts[slot + 1]):
                prefetch(policy + self.policy_size + self.labels[slot + 1, index])
        for index in range(self.move_counts[slot]):
            logits[index] = policy[self.labels[slot, index]]
            total += logits[index]
        return isfinite(total)


cdef inline void spell_out(float* cells, Plane plane) noexcept nogil:
    cdef int rank, file
    for rank in range(8):
        for file in range(8):
            cells[8 * rank + file] = RANK_CELLS[plane.squares >> 8 * rank & 255][file] * plane.value


cdef uint64_t history_key(const Position* position, int repetitions) noexcept nogil:
    cdef uint64_t extra = position.rule50 // 10 * 4 + min(repetitions, 2)
    return position.key ^ extra * 0x9E3779B97F4A7C15ULL
