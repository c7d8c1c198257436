"""The work on a batch's leaves that needs a board or the network, and no lock."""

from batchmate.board.position cimport Position
from batchmate.nn.encoding.batch cimport Batch
from batchmate.search.gathering cimport Gathering, Parameters
from batchmate.search.tree cimport Tree


# Whether `line[index]`, which lies past the root and has a legal move, is a draw.
cdef bint is_drawn(const Position* line, int root_index, int index) noexcept nogil

# Plays out the steps from `first` on. Each LEAF is judged, found in the cache, or put in the batch.
cdef void examine_leaves(const Tree* tree, const Parameters* parameters, Gathering* gathering,
                         int first, Batch batch) noexcept nogil

# Reads the network's answers. Returns False if one is not finite.
cdef bint read_leaves(const Tree* tree, const Parameters* parameters, Gathering* gathering,
                      Batch batch, bint* has_moves_left) noexcept nogil
