from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.math cimport isfinite

from batchmate.board.position cimport MAX_MOVES
from batchmate.board.prefetch cimport prefetch

import math

import numpy as np

cdef extern from *:
    """
    #if defined(__SSE2__) || defined(_M_X64)
    #include <xmmintrin.h>
    #define bm_stream_4(to, from, scale) \\
        _mm_stream_ps(to, _mm_mul_ps(_mm_loadu_ps(from), _mm_set1_ps(scale)))
    #define bm_finish_streaming() _mm_sfence()
    #else
    #define bm_stream_4(to, from, scale) for (int i = 0; i < 4; i++) (to)[i] = (from)[i] * (scale)
    #define bm_finish_streaming() ((void)0)
    #endif
    """
    # Writes four scaled floats past the CPU's cache, which spares fetching their line first.
    void stream_4 "bm_stream_4"(float* aligned, const float* values, float scale) noexcept nogil
    void finish_streaming "bm_finish_streaming"() noexcept nogil

cdef enum:
    PAGE_BYTES = 4096
    STRIP_CELLS = 16  # two ranks, which are one line of the CPU's cache

cdef float FOUR_CELLS[16][4]

for bits in range(16):
    FOUR_CELLS[bits] = [bits >> cell & 1 for cell in range(4)]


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

    def prepare(self, int rows):
        finish_streaming()
        return rows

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
        # A large batch does not fit the CPU's cache, so only the strips that change are written.
        # Listing them first avoids a branch for each, which could not be predicted.
        cdef Plane* stored = self.stored + <size_t>self.size * self.plane_count
        cdef float* cells = self.cells + <size_t>self.size * self.plane_count * 64
        cdef uint16_t stale[4 * MAX_PLANES]
        cdef Bitboard changed
        cdef int index, strip, stale_count = 0
        for index in range(self.plane_count):
            prefetch(stored + self.plane_count + index)
            changed = changed_squares(stored[index], planes[index])
            stored[index] = planes[index]
            for strip in range(4):
                stale[stale_count] = 4 * index + strip
                stale_count += <uint16_t>(changed >> STRIP_CELLS * strip) != 0
        for index in range(stale_count):
            strip = stale[index]
            write_strip(cells + STRIP_CELLS * strip, planes[strip >> 2], strip & 3)
        self.move_counts[self.size] = count
        self.size += 1
        return self.size - 1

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


cdef inline Bitboard changed_squares(Plane old, Plane new) noexcept nogil:
    return old.squares ^ new.squares if old.value == new.value else old.squares | new.squares


cdef inline void write_strip(float* cells, Plane plane, int strip) noexcept nogil:
    cdef Bitboard squares = plane.squares >> STRIP_CELLS * strip
    cdef int part
    for part in range(4):
        stream_4(cells + 4 * part, FOUR_CELLS[squares >> 4 * part & 15], plane.value)


cdef uint64_t history_key(const Position* position, int repetitions) noexcept nogil:
    cdef uint64_t extra = position.rule50 // 10 * 4 + min(repetitions, 2)
    return position.key ^ extra * 0x9E3779B97F4A7C15ULL
