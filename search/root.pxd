"""What is special about the root: reuse, its priors, and what the moves there add up to."""

from libc.stdint cimport int64_t

from batchmate.board.position cimport Move, Position
from batchmate.search.gathering cimport Task
from batchmate.search.tree cimport Node, Tree

# Over the moves that the task allows.
cdef struct Standing:
    int open_moves      # neither proven nor drawn
    int wins
    int quickest_mate   # in plies; 0 if there is no win
    int64_t visits
    int64_t lead        # the best move's visits over the next one's
    bint doubtful       # a rival with a fair share of the visits has a better value

# Makes the child for `move` the root. If there is none, the root is a new node.
cdef void advance_root(Tree* tree, Move move) noexcept nogil

# Opens every move of an evaluated root, and judges those that end the game. `line` needs room for
# one position past the root. Returns False, leaving a new root, if it has yet to be evaluated.
cdef bint open_root(Tree* tree, Task* task, Position* line, int root_index, const Move* allowed,
                    int allowed_count) noexcept nogil

cdef Standing standing(const Tree* tree, const Task* task) noexcept nogil

# Writes at most MAX_DEPTH moves, the node's own first, and returns how many.
cdef int principal_variation(const Tree* tree, const Node* node, Move* moves) noexcept nogil
