"""The rows of the table that follow the pieces' own: threats, forcing moves and their like."""

from libc.stdint cimport int32_t

from batchmate.board.position cimport Move, Position
from batchmate.nn.families.native.survey cimport Survey

cdef enum:
    PIECE_ROWS = 9216
    MAX_FEATURES = 128  # A position with more, which no game has, loses the last of them.

cdef struct RowList:
    int32_t* rows
    int count

# `tactics` are those of the legal `moves`.
cdef void encode_relations(const Position* position, const Survey* survey, const Move* moves,
                           const int32_t* tactics, int count, RowList* out) noexcept nogil
