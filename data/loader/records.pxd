"""An entry in 48 bytes, quick to make and to unpack: what the reader shuffles and hands out."""

from libc.stdint cimport int8_t, int16_t, uint8_t, uint16_t

from batchmate.board.bitboards cimport BLACK, Bitboard
from batchmate.board.position cimport BISHOP, KING, KNIGHT, PAWN, QUEEN, ROOK, Move, Position
from batchmate.data.binpack.entry cimport Entry

cdef enum:
    UNKNOWN_RESULT = 32  # in `flags`; `result` is then 0

# The NumPy type RECORD has the same layout.
cdef struct Record:
    Bitboard boards[4]  # the three bits of each square's piece type + 1, then the black pieces
    float unit          # score units to a pawn; 0 if unknown
    int16_t score       # this and the result are the mover's
    Move move
    uint16_t ply
    uint16_t dataset
    int8_t result
    uint8_t rule50
    uint8_t flags       # from the lowest bit: rights for a1, h1, a8 and h8, Black to move
    uint8_t passed_square

# The position has no `last_move`. Returns False if the record is not one that `pack_record` made.
cdef bint unpack_record(const Record* record, Position* position) noexcept nogil


cdef inline void pack_record(Record* record, const Entry* entry) noexcept nogil:
    """Leaves `unit` and `dataset` as they are."""
    cdef const Position* position = &entry.position
    cdef const Bitboard* types = &position.by_type[0]
    cdef Bitboard rights = position.castling | position.castling >> 6
    record.boards[0] = types[PAWN] | types[BISHOP] | types[QUEEN]
    record.boards[1] = types[KNIGHT] | types[BISHOP] | types[KING]
    record.boards[2] = types[ROOK] | types[QUEEN] | types[KING]
    record.boards[3] = position.by_color[BLACK]
    record.score, record.move, record.result = entry.score, entry.move, entry.result
    record.ply = <uint16_t>min(position.ply, 0xFFFF)
    record.rule50 = <uint8_t>position.rule50
    record.flags = <uint8_t>(rights & 3 | rights >> 54 & 12 | position.mover << 4)
    record.passed_square = position.passed_square
