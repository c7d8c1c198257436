"""The tree's layout, and the evaluation cache that shares its records."""

from libc.stdint cimport int16_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t

from batchmate.board.position cimport Move
from batchmate.nn.encoding.batch cimport Evaluation
from batchmate.search.ring cimport Link, Ring, address, age, is_alive

cdef enum:
    MAX_DEPTH = 255
    MAX_IN_FLIGHT = 0xFFFF
    UNNAMED = 1 << 12  # no real move has this bit as its highest
    SPARE_SIZES = 5  # blocks of 1, 2, 4, 8 and 16 children are used again once outgrown

# One network evaluation. Every node that reaches the position links to it, and so does the cache.
# A byte follows it for each legal move, in the order generated: its level, which indexes
# `Tree.weights`. The moves themselves are not kept, as most are never tried.
cdef struct Record:
    uint64_t key
    float q
    float prior_scale    # turns a weight into a prior
    uint16_t draw        # in 65,535ths
    uint16_t moves_left  # in sixteenths of a ply
    uint16_t count
    uint16_t likeliest   # the number of the move with the highest prior

# What the tablebases say of a node, for the side that moved into it.
cdef enum Verdict:
    UNASKED
    NO_TABLE
    TABLE_LOSS
    TABLE_DRAW
    TABLE_WIN

# A move that has been tried, and the position after it. All is seen by the side making the move.
cdef struct Node:
    float value        # from -1 to 1; worked out afresh from `own` and its children's
    float own          # the value of those visits that its children do not account for
    int64_t visits     # from its parent; a former root's children may have more between them
    Link record        # none until evaluated
    Link children      # `opened` adjacent nodes, for the record's likeliest moves
    float prior
    float draw
    float moves_left
    uint16_t in_flight  # visits that await a batch
    Move move          # UNNAMED plus its number, until a board has been consulted
    int16_t mate       # if proven: plies to mate, this move included; negative if it loses
    uint16_t opened
    uint16_t upcoming  # the number of the move to open next, once any has been
    uint8_t drawn      # when last judged. A repetition may stop being a draw as the root moves on.
    uint8_t verdict

cdef struct Tree:
    Ring ring
    Node root
    uint64_t* cache    # the high half of a key, then a link
    uint32_t cache_size
    Link spare[SPARE_SIZES]
    float weights[256]

cdef void set_up_tree(Tree* tree, char* memory, size_t size) noexcept nogil  # zeroed memory
cdef void clear_tree(Tree* tree) noexcept nogil

cdef void fill_record(const Tree* tree, Record* record, const Evaluation* evaluation,
                      const float* logits, float temperature) noexcept nogil
# Copies a record into the ring and the cache. Returns 0 if the ring refuses.
cdef Link store_record(Tree* tree, const Record* record) noexcept nogil

# Makes a node's record and children safe to use until the batch ends, or unlinks them if they are
# lost. Returns False if the ring refuses.
cdef bint refresh(Tree* tree, Node* node) noexcept nogil

# The number of the likeliest move after move `number`, or `count` if that was the last.
cdef int next_likeliest(const Record* record, int number) noexcept nogil

# Gives a refreshed node `count` children in all. Returns False if the ring refuses.
cdef bint open_children(Tree* tree, Node* node, int count) noexcept nogil

cdef const Node* best_child(const Tree* tree, const Node* node) noexcept nogil  # or NULL


cdef inline size_t record_size(int count) noexcept nogil:
    return sizeof(Record) + count


cdef inline uint8_t* levels_of(const Record* record) noexcept nogil:
    return <uint8_t*>(record + 1)


cdef inline float prior_of(const Tree* tree, const Record* record, int number) noexcept nogil:
    return tree.weights[levels_of(record)[number]] * record.prior_scale


cdef inline bint is_unnamed(Move move) noexcept nogil:
    return move >> 12 == 1


cdef inline Record* record_of(const Tree* tree, const Node* node) noexcept nogil:
    return <Record*>address(&tree.ring, node.record)


cdef inline Node* children_of(const Tree* tree, const Node* node) noexcept nogil:
    return <Node*>address(&tree.ring, node.children)


cdef inline void drop_children(Node* node) noexcept nogil:
    """The node keeps what they found, as its own."""
    if node.opened:
        node.own = node.value
    node.children = node.opened = 0


cdef inline uint64_t* cache_entry(const Tree* tree, uint64_t key) noexcept nogil:
    return &tree.cache[<uint64_t><uint32_t>key * tree.cache_size >> 32]


cdef inline Link find_record(const Tree* tree, const Ring* ring, uint64_t key,
                             int count) noexcept nogil:
    """Needs no lock, given a copy of the ring made under it during the caller's batch."""
    cdef uint64_t entry = cache_entry(tree, key)[0]
    cdef Link link = <Link>entry
    cdef const Record* record
    if (entry ^ key) >> 32 or not is_alive(ring, link) or not 0 < age(ring, link) <= 2 * ring.third:
        return 0
    record = <const Record*>address(ring, link)
    return link if record.key == key and record.count == count else 0


cdef inline bint is_better(const Node* one, const Node* other) noexcept nogil:
    """The order in which moves are played: quick wins, then visits, then slow losses."""
    if one.mate != other.mate:
        if one.mate * other.mate > 0:
            return one.mate < other.mate
        return one.mate > other.mate
    if one.visits != other.visits:
        return one.visits > other.visits
    if one.visits and one.value != other.value:
        return one.value > other.value
    return one.prior > other.prior
