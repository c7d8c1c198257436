"""A position with its history: the board as Python code sees it."""

from batchmate.board.position cimport Move, Position


cdef class Game:
    cdef Position* line  # owned; every position so far, oldest first. Moves when the game grows.
    cdef int length, capacity
    cdef readonly bint chess960

    cdef const Position* current(self) noexcept nogil
    cdef int append(self, Move move) except -1  # `move` must be legal
    cdef Move parse(self, str text) except? 0   # raises PositionError unless it is legal
