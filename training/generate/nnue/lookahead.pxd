"""Scores a position's moves: each to a small depth, then captures until all is quiet."""

from batchmate.board.position cimport MAX_MOVES, Move, Position
from batchmate.training.generate.nnue.network cimport Nnue

cdef enum:
    MATE = 32000  # less the plies to it, as in a binpack
    HIGHEST_EVALUATION = 30000

cdef struct ScoredMoves:
    int count
    Move moves[MAX_MOVES]
    int scores[MAX_MOVES]  # the mover's centipawns

# Scores `scored.moves`, which are legal in the last of `length` positions, and puts the best first.
# A score within `margin` of the best is exact; any other says only that the move is no better.
cdef void score_moves(Nnue network, const Position* line, int length, int depth, int margin,
                      ScoredMoves* scored) noexcept nogil
