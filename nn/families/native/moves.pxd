"""What the network is told about each legal move."""

from libc.stdint cimport int32_t

from batchmate.board.position cimport Move, Position
from batchmate.nn.families.native.survey cimport Survey

# What the moves add up to. A safe move is one that loses nothing by exchange.
cdef struct MoveTally:
    int legal
    int safe
    int best_gain  # in centipawns; 0 if no move wins anything
    int safe_checks
    int safe_forks

cdef void encode_moves(const Position* position, const Survey* survey, const Move* moves, int count,
                       int32_t* rows, int32_t* tactics, MoveTally* tally) noexcept nogil
