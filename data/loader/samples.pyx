"""Training positions go through the very batches that the search fills."""

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint16_t, uint64_t

from batchmate.board.movegen cimport legal_moves
from batchmate.board.notation cimport MAX_MOVE_LENGTH, write_move
from batchmate.board.position cimport MAX_MOVES, Move, Position
from batchmate.data.loader.records cimport Record, unpack_record
from batchmate.nn.encoding.batch cimport Batch, Evaluation
from batchmate.nn.encoding.planes cimport PlaneBatch

import numpy as np

from batchmate.common.errors import DataError


def fill(Batch batch not None, const Record[::1] records not None):
    """Put `records` in `batch`. Returns how many legal moves each has, and which is its label."""
    cdef int32_t[::1] counts = np.empty(records.shape[0], np.int32)
    cdef int64_t[::1] best = np.empty(records.shape[0], np.int64)
    cdef Position position
    cdef Move moves[MAX_MOVES]
    cdef Py_ssize_t index
    if records.shape[0] > batch.capacity:
        raise IndexError("the batch is too small")
    with nogil:
        batch.clear()
        for index in range(records.shape[0]):
            if not unpack_record(&records[index], &position):
                raise DataError("a training position cannot be played from")
            counts[index] = legal_moves(&position, moves)
            best[index] = find(records[index].move, moves, counts[index])
            batch.add(&position, 1, moves, counts[index])
    return counts.base, best.base


cdef inline int find(Move move, const Move* moves, int count) except -1 nogil:
    cdef int index
    for index in range(count):
        if moves[index] == move:
            return index
    raise DataError("a training position's move is not legal")


def policy_targets(const Record[::1] records not None, const uint16_t[:, ::1] visits not None,
                   int width):
    """Each legal move's share of a record's visits, in the order of its logit.

    `visits` are as the reader gives them, and `width` is the most legal moves of any record. One
    without visits has all on its label.
    """
    cdef float[:, ::1] shares = np.zeros((records.shape[0], width), np.float32)
    cdef Position position
    cdef Move moves[MAX_MOVES]
    cdef Py_ssize_t index
    cdef int count
    if visits.shape[0] != records.shape[0]:
        raise IndexError("there must be a row of visits for each record")
    with nogil:
        for index in range(records.shape[0]):
            if not unpack_record(&records[index], &position):
                raise DataError("a training position cannot be played from")
            count = legal_moves(&position, moves)
            if count > width:
                raise IndexError("a record has more legal moves than the width")
            if count > visits.shape[1] or not share_visits(moves, count, &visits[index, 0],
                                                           &shares[index, 0]):
                shares[index, find(records[index].move, moves, count)] = 1
    return shares.base


cdef bint share_visits(const Move* moves, int count, const uint16_t* visits,
                       float* shares) noexcept nogil:
    """Returns False, and writes nothing, if there are no visits."""
    cdef uint64_t texts[MAX_MOVES]
    cdef int index, other, rank, total = 0
    for index in range(count):
        total += visits[index]
    if not total:
        return False
    for index in range(count):
        texts[index] = text_as_number(moves[index])
    for index in range(count):
        rank = 0
        for other in range(count):
            rank += texts[other] < texts[index]
        shares[index] = visits[rank] / <float>total
    return True


cdef inline uint64_t text_as_number(Move move) noexcept nogil:
    """These sort as the moves' UCI text does."""
    cdef char text[MAX_MOVE_LENGTH]
    cdef int index, length = write_move(move, False, text)
    cdef uint64_t number = 0
    for index in range(MAX_MOVE_LENGTH):
        number = number << 8 | (text[index] if index < length else 0)
    return number


def policy_labels(PlaneBatch batch not None):
    """Where in the network's policy each slot's legal moves are."""
    longest = np.max(batch.move_counts[:batch.size])
    return np.array(batch.labels[:batch.size, :longest], np.int64)


def read_results(Batch batch not None):
    """Each slot's win, draw and loss, and its logits padded with 0, as the search reads them."""
    cdef float[:, ::1] wdl = np.empty((batch.size, 3), np.float32)
    cdef float[:, ::1] logits = np.zeros((batch.size, MAX_MOVES), np.float32)
    cdef Evaluation value
    cdef int slot
    for slot in range(batch.size):
        if not batch.read(slot, &value, &logits[slot, 0]):
            value.q = NAN
        wdl[slot, 0] = (1 - value.draw + value.q) / 2
        wdl[slot, 1] = value.draw
        wdl[slot, 2] = (1 - value.draw - value.q) / 2
    return wdl.base, logits.base
