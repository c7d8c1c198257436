"""Who attacks what: worked out once a position, and read by all of the network's inputs."""

from libc.stdlib cimport abs

from batchmate.board.bitboards cimport Bitboard
from batchmate.board.position cimport Position

cdef struct Side:
    Bitboard attacks_by[6]  # by piece type; sliders see through the enemy king
    Bitboard attacks
    Bitboard attacks_twice
    Bitboard outbid[6]      # by type: where a cheaper enemy piece could take it
    Bitboard checks[6]      # by type: from where it would give check
    Bitboard shields        # pieces of either side that alone keep a slider off this side's king
    Bitboard king_zone
    int king
    int mobility[6]         # by type: squares that it can go to without being lost
    int zone_attackers      # pieces, not pawns or the king, that reach the enemy king's zone
    int zone_attacks        # the squares that they reach there

cdef struct Survey:
    Side sides[2]
    Bitboard cramped  # pinned pieces, those with one safe square at most, kings with none
    Bitboard passed
    int orientation   # XOR a square with this: the mover plays upwards, its king on files e to h

cdef void take_survey(const Position* position, Survey* survey) noexcept nogil


cdef inline Bitboard unsafe_squares(const Survey* survey, int color, int piece_type) noexcept nogil:
    """Of the squares that a piece attacks, those where it would be lost for less."""
    return (survey.sides[color].outbid[piece_type]
            | survey.sides[color ^ 1].attacks & ~survey.sides[color].attacks_twice)


cdef inline Bitboard spread_up(Bitboard squares) noexcept nogil:
    squares |= squares << 8
    squares |= squares << 16
    return squares | squares << 32


cdef inline Bitboard spread_down(Bitboard squares) noexcept nogil:
    squares |= squares >> 8
    squares |= squares >> 16
    return squares | squares >> 32


cdef inline int distance(int first, int second) noexcept nogil:
    """In king moves."""
    return max(abs((first & 7) - (second & 7)), abs((first >> 3) - (second >> 3)))
