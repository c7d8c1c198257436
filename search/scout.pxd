"""Looks for forced gains of material, which a network's priors may all but rule out.

It counts nothing but material, so a position costs it far less than it costs any network.
It judges no move: the tree is only told to try one.
"""

from libc.stdint cimport int8_t, uint8_t, uint32_t

from batchmate.board.position cimport Move, Position

cdef enum:
    FINDINGS = 1 << 14

cdef enum Outcome:
    FAILED = 1
    REACHED = 2
    TOLD = 3  # reached, and the tree has heard of it

# Whether a position's mover can gain `need` pawns' worth within `depth`.
# Workers share these without a lock: a torn one can only give a poor tip.
cdef struct Finding:
    uint32_t check  # the high half of the key
    Move move
    int8_t need
    uint8_t state   # depth << 2 | outcome

# Searches about `positions` positions. What it finds, there and on the way, is left for `take_tip`.
cdef void explore(Finding* findings, const Position* position, int positions) noexcept nogil


cdef inline Finding* finding_for(Finding* findings, const Position* position) noexcept nogil:
    return &findings[position.key % FINDINGS]


cdef inline Move take_tip(Finding* findings, const Position* position) noexcept nogil:
    """A move that gains, given once, or 0. Where keys clash it may not be legal."""
    cdef Finding* finding = finding_for(findings, position)
    if finding.check != position.key >> 32 or finding.state & 3 != REACHED or finding.need <= 0:
        return 0
    finding.state |= TOLD
    return finding.move
