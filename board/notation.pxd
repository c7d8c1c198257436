"""FEN and UCI moves. Text is passed with its length, and is never NUL-terminated."""

from batchmate.board.position cimport Move, Position

cdef enum:
    MAX_FEN_LENGTH = 112
    MAX_MOVE_LENGTH = 5

# Returns NULL, or says what is wrong. Missing counters are 0 and 1. Rights that the pieces
# contradict are dropped; without `chess960`, so is a K, Q, k or q whose king or rook has moved.
cdef const char* parse_fen(Position* position, const char* text, Py_ssize_t length,
                           bint chess960) noexcept nogil

# These return the length written. The FEN names an en passant square only if the capture is legal,
# and with `chess960` it gives castling rights as rook files.
cdef int write_fen(const Position* position, bint chess960, char* out) noexcept nogil
cdef int write_move(Move move, bint chess960, char* out) noexcept nogil

# Returns NO_MOVE unless the text is a legal move. Castling may be e1g1 or e1h1.
cdef Move parse_move(const Position* position, const char* text, Py_ssize_t length) noexcept nogil

cdef str move_text(Move move, bint chess960)
