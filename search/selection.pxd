"""Choosing where a batch's visits go. Needs the lock, and never looks at a board."""

from batchmate.search.gathering cimport Gathering, Task
from batchmate.search.tree cimport Tree


# Sends up to `visits` from the root, adds their steps, and returns how many were placed.
cdef int select_leaves(Tree* tree, const Task* task, Gathering* gathering,
                       int visits) noexcept nogil

# Takes from the root's children the visits that they had only because several lines were wanted.
cdef void cut_forced_visits(Tree* tree, const Task* task) noexcept nogil
