"""A batch's slots as Python code sees them."""

from batchmate.board.game cimport Game
from batchmate.board.movegen cimport legal_moves
from batchmate.board.notation cimport move_text
from batchmate.board.position cimport MAX_MOVES, Move
from batchmate.nn.encoding.batch cimport Batch, Evaluation

import numpy as np


def clear(Batch batch not None):
    batch.clear()


def add_game(Batch batch not None, Game game not None):
    """Fill the next slot, and return the legal moves in the order of their logits."""
    cdef Move moves[MAX_MOVES]
    cdef int index, count = legal_moves(game.current(), moves)
    if batch.size == batch.capacity:
        raise IndexError("the batch is full")
    batch.chess960 = game.chess960
    batch.add(game.line, game.length, moves, count)
    return [move_text(moves[index], game.chess960) for index in range(count)]


def read_slot(Batch batch not None, int slot, int count):
    """Return q, draw, moves left and `count` logits, or None if any is not finite."""
    cdef Evaluation evaluation
    cdef float[::1] logits = np.empty(MAX_MOVES, np.float32)
    if not 0 <= slot < batch.size:
        raise IndexError(f"slot {slot} is not filled")
    if not batch.read(slot, &evaluation, &logits[0]):
        return None
    return evaluation.q, evaluation.draw, evaluation.moves_left, logits.base[:count].copy()


def fill(Batch batch not None, Game game not None, int size):
    """Fill slots with one position, as quickly as a search would, until there are `size`."""
    cdef Move moves[MAX_MOVES]
    cdef int count = legal_moves(game.current(), moves)
    while batch.size < min(size, batch.capacity):
        batch.add(game.line, game.length, moves, count)


def drain(Batch batch not None):
    """Read every slot, only to take the time that reading takes, and clear the batch."""
    cdef Evaluation evaluation
    cdef float logits[MAX_MOVES]
    cdef int slot
    for slot in range(batch.size):
        batch.read(slot, &evaluation, logits)
    batch.clear()


def cache_key(Batch batch not None, Game game not None):
    batch.chess960 = game.chess960
    return batch.cache_key(game.line, game.length)
