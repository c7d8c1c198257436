"""Counts that sum a position up: slow to learn from pieces on squares, and cheap to work out."""

from batchmate.board.position cimport Position
from batchmate.nn.families.native.moves cimport MoveTally
from batchmate.nn.families.native.survey cimport Survey


# Writes 27 numbers for the mover, 27 for the other side, and 10 for both.
cdef void summarise(const Position* position, const Survey* survey, const MoveTally* tally,
                    float* out) noexcept nogil
