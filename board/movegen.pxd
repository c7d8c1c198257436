"""Legal moves."""

from batchmate.board.bitboards cimport Bitboard
from batchmate.board.position cimport Move, Position


# Writes at most MAX_MOVES moves, always in the same order, and returns how many.
cdef int legal_moves(const Position* position, Move* moves) noexcept nogil

# Only those that end on a `wanted` square, and any en passant. Castling ends on the rook.
cdef int legal_moves_to(const Position* position, Bitboard wanted, Move* moves) noexcept nogil

# Takes any 16 bits, and is much cheaper than `legal_moves`.
cdef bint is_legal(const Position* position, Move move) noexcept nogil
