"""An entry of training data, and the rules that the binpack decoder and encoder share."""

from libc.stdint cimport int8_t, int16_t, uint8_t, uint16_t

from batchmate.board.bitboards cimport (
    ATTACKS,
    RANK_1,
    RANK_8,
    WHITE,
    Bitboard,
    bit,
    count_squares,
    forward,
)
from batchmate.board.position cimport (
    CASTLING,
    KING,
    NO_SQUARE,
    PAWN,
    Move,
    Position,
    move_kind,
    occupied,
    piece_attacks,
)

cdef enum:
    STEM_BYTES = 34  # with the count of entries that follow
    MAX_STEM_PLY = 16383
    SKIP_SCORE = 32002

# A stem's piece codes, after the twelve for plain pieces.
cdef enum:
    EN_PASSANT_PAWN = 12
    CASTLING_ROOK = 13  # plus the colour
    BLACK_KING_TO_MOVE = 15

cdef struct Entry:
    # `ply` is the entry's own, and need not agree with the mover. Castling rights are standard.
    Position position
    Move move      # legal, or NO_MOVE
    int16_t score  # this and the result are the mover's
    int8_t result  # 1, 0 or -1
    # As `position.en_passant`, except that a stem may claim a target that no pawn can legally take.
    uint8_t en_passant


cdef inline uint16_t zig(int16_t number) noexcept nogil:
    return <uint16_t>(2 * number ^ -(number < 0))


cdef inline int16_t unzig(uint16_t code) noexcept nogil:
    return <int16_t>(code >> 1 ^ -(code & 1))


cdef inline int index_width(int count) noexcept nogil:
    """The bits needed for an index below `count`: how many of 1, 2, 4, 8 and 16 are below it."""
    return count_squares(0x10116 & bit(count) - 1)


cdef inline int swap_special_kinds(int kind) noexcept nogil:
    """A stem's numbers for castling and en passant are the other way round from the board's."""
    return kind ^ kind >> 1


cdef inline bint has_standard_rights(const Position* position) noexcept nogil:
    """Whether each right is for a corner rook and a king on the e-file, as the formats need."""
    cdef Bitboard kings = position.by_type[KING] & (
        position.by_color[0] & bit(4) | position.by_color[1] & bit(60))
    return not position.castling & ~(kings >> 4 | kings << 3)


cdef inline bint make_storable(Entry* entry, bint chess960) noexcept nogil:
    """Completes an entry from its other fields, dropping Chess960 rights as Stockfish's generator
    does. Returns False if its move is such castling, and the entry has to be left out."""
    entry.en_passant = entry.position.en_passant
    if not chess960 and has_standard_rights(&entry.position):
        return True
    entry.position.castling = 0
    return move_kind(entry.move) != CASTLING


cdef inline Bitboard target_options(const Position* position, int origin) noexcept nogil:
    """The squares that move text chooses from: checks, pins and castling play no part."""
    cdef int us = position.mover, piece_type = position.type_on[origin]
    cdef Bitboard everything = occupied(position), victims, step
    if piece_type != PAWN:
        return piece_attacks(piece_type, origin, everything) & ~position.by_color[us]
    victims = position.by_color[us ^ 1]
    if position.en_passant != NO_SQUARE:
        victims |= bit(position.en_passant)
    step = forward(bit(origin), us) & ~everything
    return (ATTACKS.pawn[us][origin] & victims | step
            | forward(step & RANK_1 << (16 if us == WHITE else 40), us) & ~everything)


cdef inline bint promotes(const Position* position, int origin, Bitboard targets) noexcept nogil:
    return (position.type_on[origin] == PAWN) & (targets & (RANK_1 | RANK_8) != 0)


cdef inline Bitboard castling_options(const Position* position, int origin) noexcept nogil:
    """The rooks that follow `target_options` in the numbering, whether or not the way is clear."""
    return (position.castling & position.by_color[position.mover]
            & -<Bitboard>(position.type_on[origin] == KING))
