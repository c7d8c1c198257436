from libc.stdlib cimport free, realloc
from libc.string cimport memcmp, memset

from batchmate.board.bitboards cimport (
    BLACK,
    Bitboard,
    bit,
    count_squares,
    highest_square,
    pop_square,
)
from batchmate.board.game cimport Game
from batchmate.board.notation cimport parse_move
from batchmate.board.position cimport (
    CASTLING,
    KING,
    NO_MOVE,
    NO_SQUARE,
    Move,
    color_on,
    move_kind,
    move_origin,
    move_target,
    occupied,
    play,
)
from batchmate.data.binpack.decoder cimport Decoder
from batchmate.data.binpack.entry cimport (
    BLACK_KING_TO_MOVE,
    CASTLING_ROOK,
    EN_PASSANT_PAWN,
    MAX_STEM_PLY,
    STEM_BYTES,
    castling_options,
    index_width,
    make_storable,
    promotes,
    swap_special_kinds,
    target_options,
    zig,
)

import numpy as np

from batchmate.common.errors import DataError, PositionError
from batchmate.data.binpack.chunks import Chunk
from batchmate.data.binpack.marks import GAME_STARTS, UNKNOWN_RESULTS, read_marks, with_marks

cdef enum:
    CHUNK_BYTES = 1 << 20
    MAX_FOLLOWING = 65535
    UNKNOWN_RESULT = 1  # this and the next are the bits of an entry's marks
    STARTS_GAME = 2
    SPARE_BYTES = 64  # more than any one entry writes


cdef class Encoder:
    """Without `split`, everything goes in one chunk. With `keep_counters`, a fifty-move counter
    that a chain would lose starts a new chain, where Stockfish's writer loses it."""

    def __cinit__(self, *, bint split=True, bint keep_counters=False):
        self.split, self.keep_counters, self.full = split, keep_counters, []

    def __dealloc__(self):
        free(self.payload)
        free(self.marks)

    cdef int add_entry(self, const Entry* entry) except -1 nogil:
        if max(self.bits_written >> 3, self.pending_entries) + SPARE_BYTES > self.capacity:
            grow(self)
        if continues_chain(self, entry):
            extend_chain(self, entry)
        else:
            start_chain(self, entry)
        self.marks[self.pending_entries] = (self.result_unknown * UNKNOWN_RESULT
                                            | self.starts_game * STARTS_GAME)
        self.starts_game = False
        self.pending_entries += 1
        self.entries += 1
        self.expected_result, self.last_score = -entry.result, entry.score
        self.chain_open = entry.move != NO_MOVE and self.following < MAX_FOLLOWING
        if self.chain_open:
            play(&self.expected, entry.move)
        return 0

    cpdef void start_game(self) noexcept:
        self.marks_games, self.starts_game, self.chain_open = True, True, False

    cdef void end_chain(self) noexcept nogil:
        self.chain_open = False

    def add(self, Game game not None, str move not None, score, result, int index=-1):
        """Add a position of the game, with the mover's score and result.

        Returns False, and adds nothing, for Chess960 castling, which the format cannot hold.
        """
        cdef bytes text = move.encode(errors="replace")
        cdef Entry entry
        if not -game.length <= index < game.length:
            raise IndexError(f"the game has no position {index}")
        if not -32768 <= score <= 32767 or result not in (-1, 0, 1):
            raise DataError(f"cannot store score {score} with result {result}")
        entry.position = game.line[index + game.length if index < 0 else index]
        entry.move = parse_move(&entry.position, text, len(text))
        if entry.move == NO_MOVE:
            raise PositionError(f"illegal move {move!r} at ply {entry.position.ply}")
        entry.score, entry.result = score, result
        if not make_storable(&entry, game.chess960):
            return False
        self.add_entry(&entry)
        return True

    def add_chunk(self, chunk, keep=None):
        """Add the entries of a chunk: all, or those that the mask `keep` has."""
        cdef Decoder decoder = Decoder(chunk)
        cdef const uint8_t[::1] kept = as_bytes(keep)
        cdef const uint8_t[::1] unknown = as_bytes(read_marks(chunk, UNKNOWN_RESULTS))
        cdef const uint8_t[::1] starts = as_bytes(read_marks(chunk, GAME_STARTS))
        cdef Py_ssize_t index = 0
        self.marks_games = len(starts)
        with nogil:
            while decoder.next():
                if index < starts.shape[0] and starts[index]:
                    self.starts_game, self.chain_open = True, False
                self.result_unknown = index < unknown.shape[0] and unknown[index]
                if index >= kept.shape[0] or kept[index]:
                    self.add_entry(&decoder.cursor.entry)
                index += 1
        self.result_unknown = False

    def take_chunks(self, notes):
        """Hand over the chunks that are full. Their notes add their entries' marks."""
        full, self.full, chunks = self.full, [], []
        for payload, stored in full:
            marks = np.frombuffer(stored, np.uint8)
            own = with_marks(notes, UNKNOWN_RESULTS, marks & UNKNOWN_RESULT)
            chunks.append(Chunk(payload, with_marks(own, GAME_STARTS, marks & STARTS_GAME)))
        return chunks

    def finish_chunks(self, notes):
        """Hand over every chunk, the unfinished one too."""
        close_chunk(self)
        return self.take_chunks(notes)

    def take(self):
        """Hand over the payloads of the chunks that are full."""
        full, self.full = self.full, []
        return [payload for payload, _ in full]

    def finish(self):
        """Hand over every payload, the unfinished one too."""
        close_chunk(self)
        return self.take()


cdef object as_bytes(mask):
    return b"" if mask is None else mask.view(np.uint8)


cdef int grow(Encoder self) except -1 nogil:
    cdef size_t capacity = 2 * self.capacity + 4096
    self.payload = resized(self.payload, capacity)
    self.marks = resized(self.marks, capacity)
    self.capacity = capacity
    return 0


cdef uint8_t* resized(uint8_t* memory, size_t size) except NULL nogil:
    cdef void* grown = realloc(memory, size)
    if not grown:
        with gil:
            raise MemoryError
    return <uint8_t*>grown


cdef int close_chunk(Encoder self) except -1:
    if self.bits_written:
        self.full.append((self.payload[:self.bits_written + 7 >> 3],
                          self.marks[:self.pending_entries]))
    self.bits_written, self.pending_entries, self.chain_open = 0, 0, False
    return 0


cdef inline void write_number(uint8_t* out, uint64_t number, int size) noexcept nogil:
    cdef int index
    for index in range(size):
        out[index] = <uint8_t>(number >> 8 * (size - 1 - index))


cdef inline bint continues_chain(Encoder self, const Entry* entry) noexcept nogil:
    cdef const Position* position = &entry.position
    return (self.chain_open and entry.move != NO_MOVE and entry.result == self.expected_result
            and position.ply == self.expected.ply and position.mover == self.expected.mover
            and position.castling == self.expected.castling
            and entry.en_passant == self.expected.en_passant
            and not memcmp(position.by_type, self.expected.by_type, sizeof(position.by_type))
            and position.by_color[BLACK] == self.expected.by_color[BLACK]
            and not (self.keep_counters and (position.rule50 ^ self.expected.rule50) & 255))


cdef inline int piece_code(const Entry* entry, int square) noexcept nogil:
    cdef const Position* position = &entry.position
    cdef int color = color_on(position, square), piece_type = position.type_on[square]
    if entry.en_passant != NO_SQUARE and square == entry.en_passant ^ 8:
        return EN_PASSANT_PAWN
    if position.castling & bit(square):
        return CASTLING_ROOK + color
    if piece_type == KING and color == BLACK and position.mover == BLACK:
        return BLACK_KING_TO_MOVE
    return 2 * piece_type + color


cdef void write_stem(uint8_t* stem, const Entry* entry) noexcept nogil:
    cdef Bitboard squares = occupied(&entry.position)
    cdef Move move = entry.move
    cdef int index
    memset(stem, 0, STEM_BYTES)
    write_number(stem, squares, 8)
    for index in range(count_squares(squares)):
        stem[8 + (index >> 1)] |= piece_code(entry, pop_square(&squares)) << 4 * (index & 1)
    write_number(stem + 24, swap_special_kinds(move_kind(move)) << 14 | (move & 0xFFF) << 2
                 | move >> 12 & 3, 2)
    write_number(stem + 26, zig(entry.score), 2)
    write_number(stem + 28, zig(entry.result) << 14 | entry.position.ply, 2)
    stem[31] = <uint8_t>entry.position.rule50


cdef int start_chain(Encoder self, const Entry* entry) except -1 nogil:
    if not 0 <= entry.position.ply <= MAX_STEM_PLY:
        with gil:
            raise DataError(f"a chain must start by ply {MAX_STEM_PLY}, not {entry.position.ply}")
    if (self.split and self.bits_written + 7 >> 3 >= CHUNK_BYTES
            and (self.starts_game or not self.marks_games)):
        with gil:
            close_chunk(self)
    self.chain_start = self.bits_written + 7 >> 3
    write_stem(self.payload + self.chain_start, entry)
    self.bits_written = 8 * (self.chain_start + STEM_BYTES)
    self.following, self.expected = 0, entry.position
    return 0


cdef struct Bits:
    uint64_t value
    int width


cdef inline void append(Bits* bits, int value, int width) noexcept nogil:
    bits.value = bits.value << width | value
    bits.width += width


cdef inline void append_move(Bits* bits, const Position* position, Move move) noexcept nogil:
    cdef int origin = move_origin(move)
    cdef Bitboard ours = position.by_color[position.mover], before = bit(move_target(move)) - 1
    cdef Bitboard targets = target_options(position, origin)
    cdef Bitboard rooks = castling_options(position, origin)
    cdef int count = count_squares(targets), index = count_squares(targets & before)
    append(bits, count_squares(ours & bit(origin) - 1), index_width(count_squares(ours)))
    if promotes(position, origin, targets):
        index, count = 4 * index + (move >> 12 & 3), 4 * count
    elif move_kind(move) == CASTLING:
        index = count + count_squares(rooks & before)
    append(bits, index, index_width(count + count_squares(rooks)))


cdef inline void append_score_change(Bits* bits, int code) noexcept nogil:
    cdef int count = (highest_square(code | 1) >> 2) + 1
    cdef int groups = (code & 15) << 15 | (code & 0xF0) << 6 | (code & 0xF00) >> 3 | code >> 12
    # Each group says that more follows, but for the last one kept.
    append(bits, (groups | 0x84210) >> 5 * (4 - count) ^ 16, 5 * count)


cdef inline void extend_chain(Encoder self, const Entry* entry) noexcept nogil:
    # Writing starts again with the bits of the last, unfinished byte.
    cdef Bits bits = Bits(self.recent_bits, self.bits_written & 7)
    cdef size_t offset = self.bits_written >> 3
    append_move(&bits, &self.expected, entry.move)
    append_score_change(&bits, zig(<int16_t>(entry.score + self.last_score)))
    write_number(self.payload + offset, bits.value << 64 - bits.width, 8)
    self.recent_bits, self.bits_written = bits.value, 8 * offset + bits.width
    self.following += 1
    write_number(self.payload + self.chain_start + STEM_BYTES - 2, self.following, 2)
