"""The native network's inputs. The search and the trainer both get them here."""

from libc.stdint cimport int32_t

from batchmate.board.position cimport Move, Position

cdef enum:
    MAX_FEATURES = 32
    SUMMARY_SIZE = 64

# Where one position's inputs go.
cdef struct Features:
    int32_t* pieces   # a row of the piece table for each piece; room for MAX_FEATURES
    float* summary    # SUMMARY_SIZE counts and distances, each roughly 0 to 2
    int32_t* moves    # a row of the move table for each move
    int32_t* tactics  # a row of the tactic table for each move

# `moves` are the position's legal moves. Returns the number of pieces.
cdef int encode(const Position* position, const Move* moves, int count,
                const Features* out) noexcept nogil
