"""Carrying a batch's results and proofs up the tree. Needs the lock."""

from libc.stdint cimport int64_t

from batchmate.search.gathering cimport Gathering, Task
from batchmate.search.tree cimport Tree


# Returns the playouts added.
cdef int64_t back_up_steps(Tree* tree, const Task* task, Gathering* gathering) noexcept nogil

# Takes the visits out of flight, and counts none of them.
cdef void cancel_steps(Tree* tree, Gathering* gathering) noexcept nogil
