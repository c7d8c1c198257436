"""The memory of the tree and the cache: a ring that overwrites whatever is oldest.

Nothing is ever freed or compacted, so there is no pause, whatever the size. The search copies what
it uses to the head before it gets old; the rest is lost after one lap. Age is counted in thirds:

- past one third, a block is stale, and must be copied before a visit passes through it;
- up to two thirds, a record may still be taken from the cache;
- the head never gets more than a third past the oldest batch in flight, which so loses nothing.
"""

from libc.stdint cimport int64_t, uint32_t

# Where the head stood when a block was made. It wraps after 2^32 units, so a dead link must be
# cleared within two laps. Zero is no link.
ctypedef uint32_t Link

cdef enum:
    UNIT = 16          # bytes
    OVERRUN = 1 << 15  # bytes past the ring's end, so that no block has to be split

cdef struct Ring:
    char* memory
    uint32_t capacity  # these four are in units
    uint32_t third
    uint32_t offset    # of the head in `memory`
    uint32_t filled    # how far behind the head blocks are whole
    Link head
    Link oldest_batch  # the head when that batch began


cdef inline uint32_t age(const Ring* ring, Link link) noexcept nogil:
    return <uint32_t>(ring.head - link)


cdef inline bint is_alive(const Ring* ring, Link link) noexcept nogil:
    return link != 0 and age(ring, link) <= ring.filled


cdef inline bint is_stale(const Ring* ring, Link link) noexcept nogil:
    return age(ring, link) > ring.third


cdef inline void* address(const Ring* ring, Link link) noexcept nogil:
    cdef int64_t offset = <int64_t>ring.offset - age(ring, link)
    return ring.memory + UNIT * (offset + ring.capacity if offset < 0 else offset)


cdef inline Link allocate(Ring* ring, size_t size) noexcept nogil:
    """Returns 0 if that would endanger a batch in flight. Old blocks die of it."""
    cdef uint32_t skipped = ring.head == 0
    cdef uint32_t units = <uint32_t>((size + UNIT - 1) // UNIT) + skipped
    cdef Link link = ring.head + skipped
    if age(ring, ring.oldest_batch) + units > ring.third:
        return 0
    ring.head += units
    ring.filled = min(ring.filled + units, ring.capacity)
    ring.offset += units
    if ring.offset >= ring.capacity:
        ring.offset -= ring.capacity
    return link
