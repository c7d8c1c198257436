"""One batch's visits, from the moment they are chosen until they are backed up."""

from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from batchmate.board.position cimport MAX_MOVES, Move, Position
from batchmate.search.ring cimport Link, Ring
from batchmate.search.scout cimport Finding
from batchmate.search.tree cimport NO_TABLE, Node, Record

cdef enum:
    MAX_PROBES = 16  # in one batch; any others are asked at their next visit

cdef struct Parameters:  # described in parameters.py
    float cpuct
    float cpuct_factor
    float cpuct_base
    float surprise
    float fpu_reduction
    float fpu_own_share
    float fpu_loss_weight
    float policy_temperature
    float root_temperature
    float sharpness
    float own_weight
    float prior_weight
    float rule50_damping
    float moves_left_slope
    float moves_left_cap
    float probe_visits
    float scout_effort
    float scout_prior
    float batch_share
    float collision_share

# What one search asks of the tree.
cdef struct Task:
    Parameters parameters
    bint has_moves_left
    int lines                    # how many of the root's moves are to be ranked by their values
    int horizon                  # in plies from the root; only mates within it count as settled
    int64_t kept_visits          # the root's, from before this search
    int table_pieces             # the most that a tablebase holds, or 0 to do without them
    uint8_t excluded[MAX_MOVES]  # by the root's child
    float noise[MAX_MOVES]       # likewise; it makes up `noise_share` of the root's priors
    float noise_share

cdef enum StepKind:
    INNER      # its visits went on to its children
    COLLISION  # another visit is already waiting here
    SETTLED    # a proven mate
    TABLED     # the tablebases know its result
    CUT_OFF    # at the horizon; counts as a draw
    LEAF       # not yet examined; it then becomes one of the following
    MATED
    DRAWN
    CACHED
    WINNING    # its mover has a mate in one, so its record is made without the network
    EVALUATED

# A node that the batch's visits pass or end at. Steps are listed parents first, so visits that
# share a path share the work of choosing, playing and backing up its moves.
cdef struct Step:
    Node* node          # good only while the lock is held, as children move
    Record* draft       # WINNING and EVALUATED: the record being made
    float draw_sum      # these three add up what is to be backed up
    float moves_left_sum
    uint32_t playouts
    uint32_t visits     # added to the node's `in_flight`
    int parent          # a step's index, or -1 at the root
    int slot            # EVALUATED: its place in the batch
    Link cached
    float damping       # multiplies a leaf's value
    int scouting        # INNER: how many positions the scout is to look at
    uint16_t tip        # INNER: 1 plus the number of a move that it says gains, or 0
    uint16_t child      # its index among the parent's children
    Move move
    uint8_t depth
    uint8_t kind
    uint8_t leads_to_leaf
    uint8_t child_proven
    uint8_t probe_pieces  # INNER: the tablebases are asked if it has no more pieces than this
    uint8_t verdict       # their answer

cdef struct Probe:
    Position position
    Step* step

cdef struct Gathering:
    Step* steps
    int size, capacity
    int leaves_left     # how many more LEAF steps this round may make
    int evaluated       # steps that are in the batch
    int deepest
    int64_t playouts    # an upper bound on what its back-up will add
    int64_t collisions
    Probe probes[MAX_PROBES]
    int probe_count
    Finding* findings   # the search's
    int tips            # steps that have one
    char* drafts
    size_t drafts_used
    Position* line      # the game's recent positions, then room for a path
    int root_index
    Ring ring           # a copy, for reading the cache without the lock
    Link began_at
    uint64_t search_number  # of the search that `line` was copied for
    bint pending        # False once backed up or abandoned
    Gathering* next_pending


cdef inline bint is_tabled(const Task* task, const Node* node) noexcept nogil:
    return task.table_pieces and node.verdict > NO_TABLE
