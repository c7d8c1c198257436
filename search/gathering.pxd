"""One batch's visits, from the moment they are chosen until they are backed up."""

from cpython.time cimport perf_counter_ns
from libc.stdint cimport int16_t, int64_t, uint8_t, uint16_t, uint64_t

from batchmate.board.position cimport Move, Position
from batchmate.search.atomics cimport Lock
from batchmate.search.graph cimport Graph, Node
from batchmate.search.ring cimport Link
from batchmate.search.scout cimport Finding
from batchmate.search.task cimport Task
from batchmate.search.values cimport Assessment

cdef enum StepKind:
    INNER      # its visits went on along its node's edges
    COLLISION  # another visit is already waiting here, or there was no room to go on
    SETTLED    # its edge's value is final
    CYCLE      # a draw on this path
    KNOWN      # it takes its node's value as it stands
    LEAF       # not yet examined; it then becomes CYCLE, KNOWN or one of the following
    MATE       # `result` is 0 if its mover is mated, and 1 if it has a mate in one
    RULED      # `result` has its edge's flag, and its value as -1, 0 or 1
    EVALUATED

# An edge that the batch's visits pass or end at. Steps are listed parents first, and siblings are
# adjacent, so visits that share a path share the work of choosing, playing and backing up.
cdef struct Step:
    Node* draft           # EVALUATED: the node being made
    uint64_t position     # of a step with a node: equal for equal positions, whatever the context
    Link link             # its node, if it has one
    int parent            # a step's index, or -1 at the root
    int first_child
    float damping         # EVALUATED: the share of its value that the fifty-move count takes
    float mop_up          # EVALUATED: its value by progress towards mate, or 0
    int slot              # EVALUATED: its place in the batch
    int milestone         # INNER: the power of four that its node's visits now reach, or 0
    uint16_t children
    uint16_t edge         # its index among the parent's
    uint16_t visits       # added to that edge's `in_flight`
    uint16_t playouts     # those that count; the rest are collisions
    uint16_t cycles       # those of them that met a repetition, for which its edge is to blame
    int16_t value         # its edge's, when it was chosen
    int16_t utility       # INNER: its node's, likewise
    uint16_t rule50
    uint16_t tip          # INNER: 1 plus the number of a move that the scout says gains, or 0
    uint16_t perpetual    # INNER: likewise, of one that starts a perpetual check
    Move move
    uint8_t depth
    uint8_t kind
    uint8_t flag
    signed char result
    uint8_t leads_to_leaf
    uint8_t was_tried

cdef struct Gathering:
    Lock lock           # held while it changes the graph, so that another thread can abandon it
    bint pending        # False once backed up or abandoned
    Graph graph
    Task task           # a copy, as it may still be examining when the next search starts
    Link root
    Step* steps
    int size, capacity
    int leaves_left     # how many more LEAF steps this round may make
    int evaluated       # steps that are in the batch
    int deepest
    int table_hits
    int64_t playouts
    int64_t reserved    # of the search's limit; the playouts, and more while a round goes on
    int64_t collisions
    int64_t refused     # those of them that a node had no room for, by `node_share`
    bint is_limited     # whether `node_share` applies to this round
    bint root_changed   # one of its moves has been proven or settled
    int64_t root_nanoseconds
    Finding* findings   # the search's
    char* drafts
    size_t drafts_used
    Assessment* assessments  # one for each step
    Position* line      # the game's recent positions, then room for a path
    int root_index
    bint chess960
    uint64_t search_number  # of the search that `line` was copied for


cdef inline void time_root(Gathering* gathering, const Step* step, int sign) noexcept nogil:
    """Call with -1 on taking a step's lock, and with 1 on giving it up."""
    if not step.depth:
        gathering.root_nanoseconds += sign * perf_counter_ns()
