"""A position as counts that a player would recognise. Stored models depend on every one of them."""

from batchmate.board.position cimport Move, Position

# Writes a whole number from -127 to 127 for each of FEATURES, as the mover sees the position, and
# a logit for each of its legal `moves`.
cdef void describe(const Position* position, const Move* moves, int count, float* features,
                   float* logits) noexcept nogil
