"""The native network's inputs. The search and the trainer both get them here."""

from libc.stdint cimport int32_t

from batchmate.board.position cimport Move, Position

cdef enum:
    SUMMARY_SIZE = 64

# Where one position's inputs go.
cdef struct Features:
    int32_t* pieces   # the piece table's rows for the pieces, then for their relations
    float* summary    # SUMMARY_SIZE counts and distances, each roughly 0 to 2
    int32_t* moves    # a row of the move table for each move
    int32_t* tactics  # a row of the tactic table for each move

# `moves` are the position's legal moves. Returns the number of rows in `pieces`, which has room
# for MAX_FEATURES.
cdef int encode(const Position* position, const Move* moves, int count,
                const Features* out, bint relations=*) noexcept nogil
