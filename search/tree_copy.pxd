"""A tree's figures, copied out of the ring so that they outlast the search."""

from libc.stdint cimport int16_t, int64_t, uint8_t, uint16_t

from batchmate.search.tree cimport Node, Tree

cdef struct CopiedNode:
    const Node* source  # good only while the copy is being made
    int64_t visits
    size_t first_child
    size_t first_level
    float value, draw, prior, prior_scale
    int16_t mate
    uint16_t opened
    uint16_t move_count  # 0 if it has no evaluation
    uint8_t has_value

cdef class TreeCopy:
    cdef CopiedNode* nodes  # owned; the root comes first, and siblings are adjacent
    cdef uint8_t* levels    # owned; those of each node's record
    cdef size_t size, capacity, level_count, level_capacity
    cdef float weights[256]

    # The tree must be locked. Returns False if there is no room.
    cdef bint take(self, const Tree* tree) noexcept nogil
    cdef const CopiedNode* at(self, size_t index) except NULL
