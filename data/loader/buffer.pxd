"""The shuffle buffer.

Placing each record at random in 100 MB would add a quarter to the decoding time, in cache and TLB
misses. So records go out in short runs, and it is the runs that are shuffled across the buffer. As
records arrive they are dealt to the runs of a segment, which fits the cache, a round at a time.
A round is about as long as a game, so a run seldom holds two positions of one.

A reader's saved place counts records in this order, so the order is part of that format.
"""

cimport cython
from libc.stdint cimport uint16_t, uint32_t, uint64_t

from batchmate.board.prefetch cimport prefetch
from batchmate.data.loader.records cimport Record

cdef enum:
    RUN = 32
    ROUND = 128
    SEGMENT = RUN * ROUND

# An entry's root visit counts, after their number (see visits.py); NULL if it has none.
ctypedef const uint16_t* Visits


@cython.final
cdef class Buffer:
    cdef readonly uint32_t size, limit
    cdef bint shuffle
    cdef Record[::1] memory
    cdef Record* records        # in `memory`
    cdef Visits* visits         # laid out as the records are; NULL unless they were asked for
    cdef object visit_memory
    cdef list visit_owners      # keeps alive what `visits` point to
    cdef uint64_t random_state
    cdef uint32_t round_starts[RUN]  # where in a segment each round puts its first record
    cdef uint32_t[::1] run_order
    cdef bint settled           # whether filling has ended, and `run_order` is made

    cdef void close_up_last_segment(self) noexcept nogil
    cdef void settle(self) noexcept nogil
    cdef void copy_runs(self, Record* out, uint32_t first, uint32_t count) noexcept nogil
    cdef Visits visits_at(self, uint32_t index) noexcept nogil


cdef inline uint32_t dealt_place(Buffer buffer, uint32_t turn) noexcept nogil:
    """Where a segment's record goes, within that segment."""
    return (buffer.round_starts[turn // ROUND] + turn * RUN) % SEGMENT


cdef inline Record* make_room(Buffer buffer) noexcept nogil:
    """Returns where the next record goes. `size` must be below `limit`."""
    cdef uint32_t index = buffer.size, turn = index % SEGMENT
    buffer.size += 1
    if not buffer.shuffle:
        return buffer.records + index
    prefetch(buffer.records + index + SEGMENT)
    return buffer.records + (index - turn) + dealt_place(buffer, turn)
