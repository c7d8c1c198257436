"""What is known of endings, where a network's guess is not good enough. Scores are the mover's
centipawns, in a position where it has a move and nothing to capture."""

from batchmate.board.position cimport Position

cdef enum:
    UNKNOWN = 1 << 20

# For a king with one piece at most against mating force, and a bare king against one pawn or pawns
# that cannot queen. Otherwise UNKNOWN.
cdef int known_score(const Position* position) noexcept nogil

# Shrinks a lead that the material cannot turn into a win.
cdef int temper(const Position* position, int score) noexcept nogil
