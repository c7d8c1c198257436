"""What is special about the root: its priors, the order of its moves, and what they add up to."""

from libc.stdint cimport int64_t, uint8_t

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

# Opens every move of an evaluated root, and judges those that end the game. `line` needs room for
# one position past the root. Returns False, leaving a new root, if it has yet to be evaluated.
cdef bint open_root(Tree* tree, Task* task, Position* line, int root_index, const Move* allowed,
                    int allowed_count) noexcept nogil

# Writes the indices of the children that the task allows, best first, and returns how many. With
# several lines wanted, those with about as many visits as the last line come in order of value.
cdef int rank_moves(const Tree* tree, const Task* task, uint8_t* order) noexcept nogil

# How many of the lines wanted have no value of their own yet.
cdef int untried_lines(const Tree* tree, const Task* task) noexcept nogil

cdef Standing standing(const Tree* tree, const Task* task) noexcept nogil

# Writes at most MAX_DEPTH moves, the node's own first, and returns how many.
cdef int principal_variation(const Tree* tree, const Node* node, Move* moves) noexcept nogil
