"""The planes and move numbers that docs/library.md describes."""

from libc.math cimport INFINITY, fabsf, isnan
from libc.stdint cimport int64_t, uint16_t, uint64_t
from libc.string cimport memcpy, memset

from batchmate.board.bitboards cimport bit
from batchmate.board.notation cimport MAX_FEN_LENGTH, write_fen
from batchmate.board.position cimport (
    KNIGHT,
    MAX_MOVES,
    NO_SQUARE,
    PROMOTION,
    QUEEN,
    Move,
    Position,
    move_kind,
    move_origin,
    move_target,
    pieces,
    promoted_type,
)
from batchmate.nn.encoding.batch cimport Evaluation
from batchmate.nn.encoding.planes cimport Plane, PlaneBatch, put_squares, put_value, seen_by

import numpy as np

from batchmate.common.errors import ModelError

cdef enum:
    PLANES = 15
    LONGEST_COUNT = 100

PLANE_COUNT = PLANES
MOVE_COUNT = 64 * 64 + 8 * 3 * 3

cdef float SLACK = 0.01  # for models that compute in 16 bits
cdef float LOWEST_LOGIT = -1e30


cdef class CustomBatch(PlaneBatch):
    """The names are those of the file's tensors. It has `wdl` or `value`, and may lack `policy`."""

    cdef float* wdl
    cdef float* value

    def __init__(self, int capacity, *, planes=None, policy=None, wdl=None, value=None):
        super().__init__(capacity, planes, PLANES, PLANES - 1, policy, MOVE_COUNT)
        self.wdl, self.value = self.new_tensor(wdl, 3), self.new_tensor(value, 1)

    cdef int add(self, const Position* line, int length, const Move* moves,
                 int count) noexcept nogil:
        cdef const Position* now = &line[length - 1]
        cdef Plane planes[PLANES]
        cdef int index, slot, us = now.mover
        for index in range(12):
            put_squares(&planes[index], seen_by(us, pieces(now, us ^ (index >= 6), index % 6)))
        put_squares(&planes[12], seen_by(us, now.castling))
        put_squares(&planes[13],
                    0 if now.en_passant == NO_SQUARE else bit(now.en_passant ^ 56 * us))
        put_value(&planes[14], min(now.rule50, LONGEST_COUNT))
        slot = self.store(planes, count)
        for index in range(count):
            self.labels[slot, index] = move_number(moves[index], 56 * us)
        return slot

    cdef bint read(self, int slot, Evaluation* evaluation, float* logits) noexcept nogil:
        if not (take_wdl(self.wdl + 3 * slot, evaluation) if self.wdl
                else take_value(self.value[slot], evaluation)):
            return False
        if self.policy:
            return self.read_logits(slot, logits)
        memset(logits, 0, self.move_counts[slot] * sizeof(float))
        return True

    cdef uint64_t cache_key(self, const Position* line, int length) noexcept nogil:
        return line[length - 1].key ^ line[length - 1].rule50 * 0x9E3779B97F4A7C15ULL


cdef class FunctionBatch(CustomBatch):
    """For Python code, which takes its positions as arrays and hands the answers back."""

    cdef unsigned char[:, ::1] positions
    cdef unsigned char[::1] variants
    cdef float[:, ::1] evaluations, logits

    def __init__(self, int capacity):
        super().__init__(capacity)
        self.positions = np.empty((capacity, sizeof(Position)), np.uint8)
        self.variants = np.empty(capacity, np.uint8)
        self.evaluations = np.empty((capacity, sizeof(Evaluation) // sizeof(float)), np.float32)
        self.logits = np.empty((capacity, MAX_MOVES), np.float32)

    cdef int add(self, const Position* line, int length, const Move* moves,
                 int count) noexcept nogil:
        memcpy(&self.positions[self.size, 0], &line[length - 1], sizeof(Position))
        self.variants[self.size] = self.chess960
        return CustomBatch.add(self, line, length, moves, count)

    cdef bint read(self, int slot, Evaluation* evaluation, float* logits) noexcept nogil:
        evaluation[0] = (<Evaluation*>&self.evaluations[slot, 0])[0]
        memcpy(logits, &self.logits[slot, 0], self.move_counts[slot] * sizeof(float))
        return True

    def planes(self):
        bitboards = self.buffers["bitboards"][:self.size]
        planes = np.unpackbits(bitboards, bitorder="little").reshape(self.size, PLANES, 8, 8)
        cdef unsigned char[:, :, :, ::1] cells = planes
        cdef int slot
        for slot in range(self.size):
            if cells[slot, PLANES - 1, 0, 0]:
                memset(&cells[slot, PLANES - 1, 0, 0], <int>self.values[2 * slot + 1], 64)
        return planes

    def moves(self):
        cdef int slot, index, width = self.most_moves()
        cdef int64_t[:, ::1] numbers = np.empty((self.size, width), np.int64)
        for slot in range(self.size):
            for index in range(width):
                numbers[slot, index] = (
                    self.labels[slot, index] if index < self.move_counts[slot] else -1)
        return numbers.base

    def snapshot(self):
        """What `fens_of` needs, even once the batch holds other positions."""
        return self.positions.base[:self.size].copy(), self.variants.base[:self.size].copy()

    cdef int most_moves(self) noexcept:
        cdef int slot, most = 0
        for slot in range(self.size):
            most = max(most, self.move_counts[slot])
        return most

    def answer(self, values, logits):
        """Take arrays of float32. Raises ModelError if they break the contract."""
        cdef int count = self.size, width = self.most_moves()
        if values.shape not in ((count,), (count, 1), (count, 3)):
            raise ModelError(f"the values have the shape {values.shape}, where {count} positions "
                             f"need ({count},), or ({count}, 3) for win, draw and loss")
        if logits is not None and logits.shape not in ((count, width), (count, MOVE_COUNT)):
            raise ModelError(f"the logits have the shape {logits.shape}, where they need that of "
                             f"`moves`, ({count}, {width}), or ({count}, {MOVE_COUNT})")
        self.take_values(np.ascontiguousarray(values).reshape(count, -1))
        if logits is None:
            self.logits[:count, :width] = 0
        else:
            self.take_logits(logits)

    cdef int take_values(self, const float[:, ::1] values) except -1:
        cdef Evaluation* evaluation
        cdef int slot
        for slot in range(self.size):
            evaluation = <Evaluation*>&self.evaluations[slot, 0]
            if values.shape[1] == 1 and not take_value(values[slot, 0], evaluation):
                raise self.fault(slot, f"the value is {values[slot, 0]:g}, not from -1 to 1")
            if values.shape[1] == 3 and not take_wdl(&values[slot, 0], evaluation):
                given = ", ".join([f"{share:g}" for share in values[slot]])
                raise self.fault(slot, f"win, draw and loss are {given}, not chances that sum to 1")
        return 0

    cdef int take_logits(self, const float[:, :] logits) except -1:
        cdef bint by_number = logits.shape[1] == MOVE_COUNT
        cdef int slot, index
        cdef float logit
        for slot in range(self.size):
            for index in range(self.move_counts[slot]):
                logit = logits[slot, self.labels[slot, index] if by_number else index]
                if isnan(logit) or logit == INFINITY:
                    raise self.fault(slot, f"a legal move's logit is {logit}")
                self.logits[slot, index] = max(logit, LOWEST_LOGIT)
        return 0

    cdef object fault(self, int slot, str cause):
        fen = fens_of(*self.snapshot())[slot][0]
        return ModelError(f"{cause}, for {fen}".replace(" nan", " NaN"))


def fens_of(const unsigned char[:, ::1] positions, const unsigned char[::1] variants):
    """Each position's FEN, and whether it is from a game of Chess960."""
    cdef char text[MAX_FEN_LENGTH]
    cdef Py_ssize_t slot
    fens = []
    for slot in range(positions.shape[0]):
        length = write_fen(<const Position*>&positions[slot, 0], variants[slot], text)
        fens.append((text[:length].decode(), bool(variants[slot])))
    return fens


cdef inline bint take_value(float value, Evaluation* evaluation) noexcept nogil:
    evaluation.q, evaluation.draw, evaluation.moves_left = value, 0, -1
    return fabsf(value) <= 1 + SLACK


cdef inline bint take_wdl(const float* wdl, Evaluation* evaluation) noexcept nogil:
    evaluation.q, evaluation.draw, evaluation.moves_left = wdl[0] - wdl[2], wdl[1], -1
    return fabsf(wdl[0] + wdl[1] + wdl[2] - 1) <= SLACK and min(wdl[0], wdl[1], wdl[2]) >= -SLACK


cdef inline uint16_t move_number(Move move, int flip) noexcept nogil:
    cdef int origin = move_origin(move) ^ flip, target = move_target(move) ^ flip
    cdef int step = (target & 7) - (origin & 7)
    if move_kind(move) == PROMOTION and promoted_type(move) != QUEEN:
        return 4096 + 9 * (origin & 7) + 3 * (step + 1) + promoted_type(move) - KNIGHT
    return 64 * origin + target
