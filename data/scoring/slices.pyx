"""Cuts a chunk into slices that any session can evaluate, and runs them without the GIL."""

from libc.math cimport expf, logf
from libc.stdint cimport int8_t, int16_t, uint8_t, uint64_t
from libc.stdlib cimport abs

from batchmate.board.bitboards cimport count_squares
from batchmate.board.game cimport Game
from batchmate.board.movegen cimport legal_moves
from batchmate.board.position cimport MAX_MOVES, NO_MOVE, Move, occupied
from batchmate.data.binpack.decoder cimport Decoder
from batchmate.data.binpack.entry cimport SKIP_SCORE, Entry
from batchmate.nn.encoding.batch cimport Batch, Evaluation

import threading
from dataclasses import replace

import numpy as np

from batchmate.common.errors import ModelError
from batchmate.data.binpack.marks import UNKNOWN_RESULTS, read_marks

cdef enum:
    MAX_ENTRIES = 1 << 18  # in a slice, however few are chosen
    CLEAR_SCORE = 100      # nnue-pytorch's limit, above which a following 0 is filler

cdef struct Row:
    int index           # among the slice's entries
    float q
    float policy_loss
    int16_t score
    int16_t move_count
    int16_t label       # the entry's move, among the legal ones
    Move move           # the entry's
    Move best_move      # a search's; NO_MOVE without one
    int16_t mate        # plies to one that it has proven, negative if the mover is mated
    int8_t result
    int8_t result_known
    uint8_t pieces
    uint8_t top_choice  # whether the entry's move is the network's favourite, or the search's

ROW = np.dtype(
    [("index", "i4"), ("q", "f4"), ("policy_loss", "f4"), ("score", "i2"), ("move_count", "i2"),
     ("label", "i2"), ("move", "u2"), ("best_move", "u2"), ("mate", "i2"), ("result", "i1"),
     ("result_known", "i1"), ("pieces", "u1"), ("top_choice", "u1")], align=True)


cdef class Slice:
    """A run of a chunk's entries. `scores` has them all, and `rows` those chosen for evaluation."""

    cdef readonly object scores, rows
    cdef readonly Py_ssize_t start   # entries of the chunk that come before
    cdef readonly bint ends_chunk
    cdef readonly Py_ssize_t unusable  # entries that hold no label
    cdef object chunk
    cdef Py_ssize_t chain_start      # the byte at which the first entry's chain begins
    cdef int lead_in                 # entries of that chain that come before
    cdef readonly object cancelled   # an event; once it is set, work ends after its current batch

    def __cinit__(self):
        self.cancelled = threading.Event()

    def evaluate(self, session):
        """Fill in the network's part of each row. Raises ModelError if it is not a number."""
        cdef Row[::1] rows = self.rows
        cdef Batch batch = session.batch
        cdef Decoder decoder = Decoder(self.from_chain_start(), history=True)
        cdef int index = -1 - self.lead_in, first = 0, count = len(rows), faulty = -1
        batch.chess960 = False
        if count:
            with nogil:
                fill_batch(batch, decoder, &index, &rows[0], count)
        while first < count and not self.cancelled.is_set():
            session.run()
            with nogil:
                faulty = read_batch(batch, &rows[first])
                first += batch.size
                if faulty < 0 and first < count:
                    fill_batch(batch, decoder, &index, &rows[first], count - first)
            if faulty >= 0:
                fen, _ = self.entry(faulty)
                raise ModelError(f"the network's output is not a number for {fen}")

    def games(self):
        """Yield each row's position, with its chain's earlier ones as history."""
        cdef Decoder decoder = Decoder(self.from_chain_start(), history=True)
        cdef int ply, index = -1 - self.lead_in
        cdef Game game
        for wanted in self.rows["index"].tolist():
            while index < wanted:
                decoder.next()
                index += 1
            game = Game()
            game.line[0] = decoder.line[0]
            for ply in range(1, decoder.length):
                game.append(decoder.line[ply].last_move)
            yield game

    def set_searched(self, int number, Game game not None, str move, float q, int mate):
        """Fill in a row with what a search found in its game."""
        cdef Row[::1] rows = self.rows
        cdef Row* row = &rows[number]
        row.best_move, row.q, row.mate = game.parse(move), q, mate
        row.top_choice = row.best_move == row.move

    def entry(self, int index):
        """Return an entry's FEN and move."""
        cdef Decoder decoder = Decoder(self.from_chain_start())
        with nogil:
            for _ in range(self.lead_in + index):
                decoder.next()
        return next(decoder)[:2]

    cdef object from_chain_start(self):
        return replace(self.chunk, payload=memoryview(self.chunk.payload)[self.chain_start:])

    def __reduce__(self):
        """Just what `evaluate` needs. Slices that are pickled together share their chunk."""
        return unpickled_slice, (self.chunk, self.chain_start, self.lead_in, self.rows)


def unpickled_slice(chunk, chain_start, lead_in, rows):
    cdef Slice piece = Slice.__new__(Slice)
    piece.chunk, piece.chain_start, piece.lead_in = chunk, chain_start, lead_in
    piece.rows = rows.copy()  # Ray hands out arrays that cannot be written.
    return piece


cdef int fill_batch(Batch batch, Decoder decoder, int* index, Row* rows, int count) except -1 nogil:
    cdef const Entry* entry = &decoder.cursor.entry
    cdef Move moves[MAX_MOVES]
    cdef Row* row
    cdef int slot
    batch.clear()
    for slot in range(min(count, batch.capacity)):
        row = rows + slot
        while index[0] < row.index:
            decoder.next()
            index[0] += 1
        row.move_count, row.label = legal_moves(&entry.position, moves), 0
        while moves[row.label] != entry.move:
            row.label += 1
        batch.add(decoder.line, decoder.length, moves, row.move_count)
    return 0


cdef int read_batch(Batch batch, Row* rows) noexcept nogil:
    """Returns -1, or the index of an entry whose output is not finite."""
    cdef float logits[MAX_MOVES]
    cdef Evaluation evaluation
    cdef int slot
    for slot in range(batch.size):
        if not batch.read(slot, &evaluation, logits):
            return rows[slot].index
        rows[slot].q = evaluation.q
        judge_policy(rows + slot, logits)
    return -1


cdef void judge_policy(Row* row, const float* logits) noexcept nogil:
    cdef int move, best = 0
    cdef float total = 0
    for move in range(1, row.move_count):
        if logits[move] > logits[best]:
            best = move
    for move in range(row.move_count):
        total += expf(logits[move] - logits[best])
    row.policy_loss = logf(total) + logits[best] - logits[row.label]
    row.top_choice = best == row.label


cdef class Slicer:
    """Chooses each usable entry of a chunk with the chance `share`. Damage raises DataError."""

    cdef Decoder decoder  # stands at the first entry that no slice has yet
    cdef readonly bint finished
    cdef readonly Py_ssize_t position
    cdef object chunk, unknown
    cdef int16_t[::1] scores
    cdef int lead_in, last_score, last_ply
    cdef bint skip_filler
    cdef uint64_t random_state, threshold

    def __init__(self, chunk, *, double share, uint64_t seed, bint skip_filler):
        self.chunk, self.decoder = chunk, Decoder(chunk)
        self.unknown = read_marks(chunk, UNKNOWN_RESULTS)
        self.scores = np.empty(MAX_ENTRIES, np.int16)
        self.skip_filler, self.random_state = skip_filler, seed
        self.threshold = <uint64_t>(share * (1ULL << 40))
        self.finished = not self.decoder.next()

    @property
    def bytes_read(self):
        return self.decoder.cursor.bits_read >> 3

    def cut(self, int size):
        """Return the next slice, with `size` rows unless the chunk ends or they are far apart."""
        cdef Slice piece = Slice.__new__(Slice)
        cdef const Entry* entry = &self.decoder.cursor.entry
        cdef int entries = 0, count = 0
        piece.rows = np.zeros(size, ROW)
        cdef Row[::1] rows = piece.rows
        piece.chunk, piece.chain_start = self.chunk, self.decoder.cursor.chain_start
        piece.start, piece.lead_in = self.position, self.lead_in
        with nogil:
            while count < size and entries < MAX_ENTRIES and not self.finished:
                self.scores[entries] = entry.score
                if not is_usable(self, entry):
                    piece.unusable += 1
                elif is_drawn(self):
                    rows[count].index, rows[count].score = entries, entry.score
                    rows[count].move, rows[count].result = entry.move, entry.result
                    rows[count].pieces = count_squares(occupied(&entry.position))
                    count += 1
                entries += 1
                self.finished = not self.decoder.next()
                self.lead_in = 0 if self.decoder.cursor.starts_chain else self.lead_in + 1
        self.position += entries
        piece.rows, piece.scores = piece.rows[:count], np.array(self.scores[:entries])
        places = piece.start + piece.rows["index"]
        piece.rows["result_known"] = True if self.unknown is None else ~self.unknown[places]
        piece.ends_chunk = self.finished
        return piece


cdef inline bint is_usable(Slicer self, const Entry* entry) noexcept nogil:
    cdef bint follows_clear_score = (entry.position.ply > self.last_ply
                                     and abs(self.last_score) > CLEAR_SCORE)
    self.last_ply = entry.position.ply
    if entry.score == SKIP_SCORE or entry.move == NO_MOVE:
        return False
    if self.skip_filler and not entry.score and entry.result and follows_clear_score:
        return False
    self.last_score = entry.score
    return True


cdef inline bint is_drawn(Slicer self) noexcept nogil:
    """Knuth's linear congruential generator, whose high bits are good."""
    self.random_state = self.random_state * 6364136223846793005ULL + 1442695040888963407ULL
    return self.random_state >> 24 < self.threshold
