"""One search's share of the batches that many searches fill.

A search chooses its leaves by how much room it sees. If that were the room left in a common batch,
a game would depend on which others are being played. So each search sees a small batch of its own,
always empty when it gathers. Its leaves pass straight into the common batch, and those that find
that full wait for the next one.
"""

cimport cython
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from batchmate.board.position cimport MAX_MOVES, Move, Position
from batchmate.nn.encoding.batch cimport Batch, Evaluation

cdef enum:
    LEAVES = 8  # at most, from one search at a time
    LONGEST_LINE = 160 + 1 + 255  # a search's history, its root and its deepest path

cdef struct Question:
    int length
    Position line[LONGEST_LINE]
    Move moves[MAX_MOVES]

cdef struct Answer:
    bint finite
    Evaluation evaluation
    float logits[MAX_MOVES]


@cython.final
cdef class Overflow:
    """For the shares of one common batch: leaves that wait, and answers that outlast a run."""

    cdef Question questions[LEAVES]
    cdef Answer answers[LEAVES]


@cython.final
cdef class Share(Batch):
    cdef Batch common
    cdef Overflow overflow
    cdef int move_counts[LEAVES]
    # Leaves below `kept` have their answers in the overflow. Those from there to `placed` are in
    # the common batch, from `first_slot` on, and the rest wait.
    cdef int kept, placed, first_slot

    def __init__(self, Batch common not None, Overflow overflow not None):
        super().__init__(LEAVES)
        self.common, self.overflow = common, overflow

    @property
    def waiting(self):
        return self.placed < self.size

    def empty(self):
        """Call before each gathering, for which the common batch must have some room."""
        self.size = self.kept = self.placed = 0
        self.first_slot = self.common.size

    cdef int add(self, const Position* line, int length, const Move* moves,
                 int count) noexcept nogil:
        cdef Question* question = &self.overflow.questions[self.size]
        self.move_counts[self.size] = count
        if self.common.size < self.common.capacity:
            self.place(line, length, moves)
        else:
            question.length = min(length, LONGEST_LINE)
            memcpy(question.line, line + length - question.length,
                   question.length * sizeof(Position))
            memcpy(question.moves, moves, count * sizeof(Move))
        self.size += 1
        return self.size - 1

    cdef void place(self, const Position* line, int length, const Move* moves) noexcept nogil:
        self.common.chess960 = self.chess960
        self.common.add(line, length, moves, self.move_counts[self.placed])
        self.placed += 1

    def carry_over(self):
        """Keep this share's answers, and start the common batch anew with the leaves that wait.

        Call it once that batch has run, and every other share in it has been backed up.
        """
        cdef Question* question
        cdef Answer* answer
        cdef int index
        for index in range(self.kept, self.placed):
            answer = &self.overflow.answers[index]
            answer.finite = self.read(index, &answer.evaluation, answer.logits)
        self.common.clear()
        self.kept, self.first_slot = self.placed, 0
        while self.placed < self.size and self.common.size < self.common.capacity:
            question = &self.overflow.questions[self.placed]
            self.place(question.line, question.length, question.moves)

    cdef bint read(self, int slot, Evaluation* evaluation, float* logits) noexcept nogil:
        cdef const Answer* answer = &self.overflow.answers[slot]
        if slot >= self.kept:
            return self.common.read(self.first_slot + slot - self.kept, evaluation, logits)
        evaluation[0] = answer.evaluation
        memcpy(logits, answer.logits, self.move_counts[slot] * sizeof(float))
        return answer.finite

    cdef uint64_t cache_key(self, const Position* line, int length) noexcept nogil:
        self.common.chess960 = self.chess960
        return self.common.cache_key(line, length)
