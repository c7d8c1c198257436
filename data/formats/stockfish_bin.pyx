"""Stockfish's old `.bin`: 40-byte records, each with a Huffman-coded position."""

from libc.stdint cimport int8_t, int16_t, uint8_t
from libc.string cimport memset

from batchmate.board.bitboards cimport bit
from batchmate.board.movegen cimport is_legal
from batchmate.board.position cimport (
    EMPTY,
    KING,
    NO_MOVE,
    NO_SQUARE,
    Position,
    clear,
    color_on,
    finish_setup,
    king_square,
    put_piece,
)
from batchmate.data.binpack.entry cimport Entry
from batchmate.data.formats.entry_format cimport EntryFormat

cdef enum:
    POSITION_BITS = 256
    RECORD_BYTES = 40

cdef int CASTLING_ROOKS[4]
CASTLING_ROOKS[:] = [7, 0, 63, 56]

# A whole record is one stream, lowest bit first. No position that can be read runs past its end.
cdef struct Bits:
    uint8_t* data
    int used


cdef inline int take(Bits* bits, int width) noexcept nogil:
    cdef int index, value = 0
    for index in range(width):
        value |= (bits.data[bits.used >> 3] >> (bits.used & 7) & 1) << index
        bits.used += 1
    return value


cdef inline void put(Bits* bits, int value, int width) noexcept nogil:
    cdef int index
    for index in range(width):
        bits.data[bits.used >> 3] |= (value >> index & 1) << (bits.used & 7)
        bits.used += 1


cdef bint take_pieces(Bits* bits, Position* position) noexcept nogil:
    cdef int color, place, square, piece_type, count = 2
    for color in range(2):
        square = take(bits, 6)
        if position.type_on[square] != EMPTY:
            return False
        put_piece(position, color, KING, square)
    for place in range(64):
        square = place ^ 56
        if position.type_on[square] == EMPTY and take(bits, 1):
            piece_type = take(bits, 3)
            count += 1
            if piece_type >= KING or count > 32:
                return False
            put_piece(position, take(bits, 1), piece_type, square)
    return True


cdef const char* take_position(Bits* bits, Position* position) noexcept nogil:
    cdef int right
    clear(position)
    position.mover = take(bits, 1)
    if not take_pieces(bits, position):
        return "a record holds no position (bullet's 32-byte .bin is another format)"
    for right in range(4):
        if take(bits, 1):
            position.castling |= bit(CASTLING_ROOKS[right])
    if take(bits, 1):
        position.passed_square = take(bits, 6)
    position.rule50 = take(bits, 6)
    bits.used += 16  # The move number, which the ply also gives.
    position.rule50 |= take(bits, 1) << 6
    return finish_setup(position)


cdef void put_position(Bits* bits, const Entry* entry) noexcept nogil:
    cdef const Position* position = &entry.position
    cdef int color, place, right, piece_type
    put(bits, position.mover, 1)
    for color in range(2):
        put(bits, king_square(position, color), 6)
    for place in range(64):
        piece_type = position.type_on[place ^ 56]
        if piece_type == EMPTY:
            bits.used += 1
        elif piece_type != KING:
            put(bits, 1 | piece_type << 1 | color_on(position, place ^ 56) << 4, 5)
    for right in range(4):
        put(bits, position.castling & bit(CASTLING_ROOKS[right]) != 0, 1)
    put(bits, entry.en_passant != NO_SQUARE, 1)
    if entry.en_passant != NO_SQUARE:
        put(bits, entry.en_passant, 6)
    put(bits, position.rule50, 6)
    put(bits, position.ply // 2 + 1, 16)
    put(bits, position.rule50 >> 6, 1)


cdef class StockfishBin(EntryFormat):
    cdef Py_ssize_t read_entry(self, const char* data, Py_ssize_t size, Entry* entry,
                               const char** fault) noexcept nogil:
        cdef Bits bits = Bits(<uint8_t*>data, 0)
        if size < RECORD_BYTES:
            return 0
        fault[0] = take_position(&bits, &entry.position)
        bits.used = POSITION_BITS
        entry.score = <int16_t>take(&bits, 16)
        entry.move = take(&bits, 16)
        entry.position.ply = take(&bits, 16)
        entry.result = <int8_t>take(&bits, 8)
        if not fault[0] and entry.move != NO_MOVE and not is_legal(&entry.position, entry.move):
            fault[0] = "a move is illegal"
        if not fault[0] and not -1 <= entry.result <= 1:
            fault[0] = "a result is not a win, draw or loss"
        return RECORD_BYTES

    cdef int write_entry(self, const Entry* entry, char* out) noexcept nogil:
        cdef Bits bits = Bits(<uint8_t*>out, 0)
        memset(out, 0, RECORD_BYTES)
        put_position(&bits, entry)
        bits.used = POSITION_BITS
        put(&bits, entry.score, 16)
        put(&bits, entry.move, 16)
        put(&bits, entry.position.ply, 16)
        put(&bits, entry.result, 8)
        put(&bits, 255, 8)
        return RECORD_BYTES
