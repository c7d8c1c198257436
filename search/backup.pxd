"""Carrying a batch's results and proofs up the tree. Needs the lock."""

from libc.stdint cimport int64_t

from batchmate.search.gathering cimport Gathering, Parameters, Task
from batchmate.search.tree cimport Node, Tree


# Returns the playouts added.
cdef int64_t back_up_steps(Tree* tree, const Task* task, Gathering* gathering) noexcept nogil

# Works out a node's value and proof again, from children that changed while no visit passed it.
cdef void reassess(const Tree* tree, const Parameters* parameters, Node* node) noexcept nogil

# Takes the visits out of flight, and counts none of them.
cdef void cancel_steps(Tree* tree, Gathering* gathering) noexcept nogil
