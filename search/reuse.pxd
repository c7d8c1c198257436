"""Moving the root about a game, so that earlier searches inform the next but never decide it.

A move is chosen by its visits, which mean something only if PUCT shared them out among all the
moves. So a node keeps the visits that its parent gave it freely, and no others. Its subtree, value
and proof stay however they were come by. All of this needs the lock, and no batch in flight.
"""

from libc.stdint cimport int64_t

from batchmate.board.position cimport MAX_MOVES, Position
from batchmate.search.gathering cimport Task
from batchmate.search.ring cimport Link
from batchmate.search.tree cimport Node, Tree

cdef enum:
    MAX_ANCESTORS = 128

cdef struct Ancestor:
    Node node
    Link left_at  # the ring's head when the root moved past it

cdef struct Reuse:
    Ancestor ancestors[MAX_ANCESTORS]  # of the root, by their ply modulo the size
    int oldest, ply    # those kept are from ply `oldest` to just before the root's, `ply`
    Node orphan        # the last root, until its parent has been opened; no record if there is none
    bint narrowed      # some moves are excluded, and these two hold the counts from before that
    Node whole_root
    int64_t whole_visits[MAX_MOVES]

# Forgets every node, and puts a new root at `ply`.
cdef void start_afresh(Tree* tree, Reuse* reuse, int ply) noexcept nogil

# Call once a batch, so that no ancestor's links live to wrap round.
cdef void drop_lost_ancestors(const Tree* tree, Reuse* reuse) noexcept nogil

# Call once `open_root` has succeeded.
cdef void enter_root(Tree* tree, const Task* task, Reuse* reuse) noexcept nogil

# Makes the root a node like any other again, after `task` has been searched there.
cdef void leave_root(Tree* tree, const Task* task, Reuse* reuse) noexcept nogil

# Takes the root back along the game `old` to ply `fork`, and from there along `new` to `ply`.
cdef void move_root(Tree* tree, const Task* task, Reuse* reuse, const Position* old, int fork,
                    const Position* new, int ply) noexcept nogil
