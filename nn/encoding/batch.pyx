cdef class Batch:
    def __init__(self, int capacity):
        self.capacity = capacity

    cdef void clear(self) noexcept nogil:
        self.size = 0

    cdef int add(self, const Position* line, int length, const Move* moves,
                 int count) noexcept nogil:
        self.size += 1
        return self.size - 1

    cdef bint read(self, int slot, Evaluation* evaluation, float* logits) noexcept nogil:
        return False

    cdef uint64_t cache_key(self, const Position* line, int length) noexcept nogil:
        return line[length - 1].key

    def prepare(self, int rows):
        """Ready the buffers for a run of `rows` slots, of which those past `size` are padding.

        Returns a key: runs with equal keys have the same `tensors`, at the same addresses.
        """
        return rows

    def tensors(self, int rows):
        """By name, contiguous views of the buffers for each input and each output that is read."""
        return {}
