"""A batch for a tree model. The prior is worked out with the features, and the model has no say."""

from libc.math cimport isfinite
from libc.string cimport memcpy

from batchmate.board.position cimport MAX_MOVES, Move, Position
from batchmate.nn.encoding.batch cimport Batch, Evaluation
from batchmate.nn.families.trees.features cimport describe

import numpy as np

from batchmate.nn.families.trees.features import FEATURES


cdef class TreeBatch(Batch):
    cdef float[:, ::1] features, values, logits
    cdef int[::1] move_counts
    cdef str output

    def __init__(self, int capacity, str output="value"):
        """`output` is "value" or "wdl"."""
        super().__init__(capacity)
        self.output = output
        self.features = np.zeros((capacity, len(FEATURES)), np.float32)
        self.values = np.zeros((capacity, 3 if output == "wdl" else 1), np.float32)
        self.logits = np.empty((capacity, MAX_MOVES), np.float32)
        self.move_counts = np.zeros(capacity, np.intc)

    cdef int add(self, const Position* line, int length, const Move* moves,
                 int count) noexcept nogil:
        cdef int slot = self.size
        describe(&line[length - 1], moves, count, &self.features[slot, 0], &self.logits[slot, 0])
        self.move_counts[slot] = count
        self.size += 1
        return slot

    cdef bint read(self, int slot, Evaluation* evaluation, float* logits) noexcept nogil:
        evaluation.q, evaluation.draw, evaluation.moves_left = self.values[slot, 0], 0, -1
        if self.values.shape[1] == 3:
            evaluation.q -= self.values[slot, 2]
            evaluation.draw = self.values[slot, 1]
        memcpy(logits, &self.logits[slot, 0], self.move_counts[slot] * sizeof(float))
        return isfinite(evaluation.q + evaluation.draw)

    def tensors(self, int rows):
        return {"features": self.features.base[:rows], self.output: self.values.base[:rows]}
