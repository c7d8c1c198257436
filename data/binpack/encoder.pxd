"""Packs entries into binpack chains and chunks, byte for byte as Stockfish's writer does."""

from libc.stdint cimport int8_t, int16_t, uint8_t, uint64_t

from batchmate.board.position cimport Position
from batchmate.data.binpack.entry cimport Entry


cdef class Encoder:
    cdef readonly uint64_t entries
    # While this is set, the entries that are added have a result only because the format needs one.
    cdef public bint result_unknown
    cdef bint split, keep_counters
    cdef list full         # finished payloads, each with a byte of marks for each entry
    cdef uint8_t* marks    # owned; those bytes for the pending chunk
    cdef bint marks_games, starts_game
    cdef size_t pending_entries
    cdef uint8_t* payload  # owned; the pending chunk
    cdef size_t capacity, bits_written
    cdef uint64_t recent_bits  # the last ones written, the latest lowest

    # The open chain, and what its next entry must have.
    cdef bint chain_open
    cdef size_t chain_start
    cdef int following
    cdef Position expected
    cdef int8_t expected_result
    cdef int16_t last_score

    # The entry must be as `Entry` describes. Raises DataError if its ply cannot be stored.
    cdef int add_entry(self, const Entry* entry) except -1 nogil

    # Marks the next entry as a game's first. From then on, a chunk ends only where a game does.
    cpdef void start_game(self) noexcept

    # Makes the next entry a stem, even if it could continue the chain.
    cdef void end_chain(self) noexcept nogil
