from libc.math cimport expf, sqrtf
from libc.string cimport memchr, memmove, memset

from batchmate.board.bitboards cimport highest_square
from batchmate.search.ring cimport OVERRUN, UNIT, allocate, is_stale

# A move's level is this times the root of how far its logit lies below the best. The likely moves
# so keep their priors to about 1%, and a byte reaches down to e^-12 of the best.
cdef float LEVEL_SCALE = 73.6

cdef enum:
    BYTES_PER_CACHE_ENTRY = 256


cdef void set_up_tree(Tree* tree, char* memory, size_t size) noexcept nogil:
    cdef size_t cache_bytes = size // BYTES_PER_CACHE_ENTRY * sizeof(uint64_t)
    cdef int level
    memset(tree, 0, sizeof(Tree))
    tree.cache = <uint64_t*>memory
    tree.cache_size = <uint32_t>(cache_bytes // sizeof(uint64_t))
    tree.ring.memory = memory + cache_bytes
    tree.ring.capacity = <uint32_t>((size - cache_bytes - OVERRUN) // UNIT)
    tree.ring.third = tree.ring.capacity // 3
    for level in range(256):
        tree.weights[level] = expf(-level * level / (LEVEL_SCALE * LEVEL_SCALE))


cdef void clear_tree(Tree* tree) noexcept nogil:
    tree.ring.filled = tree.ring.offset = 0
    memset(&tree.root, 0, sizeof(Node))
    memset(tree.spare, 0, sizeof(tree.spare))


cdef void fill_record(const Tree* tree, Record* record, const Evaluation* evaluation,
                      const float* logits, float temperature) noexcept nogil:
    cdef uint8_t* levels = levels_of(record)
    cdef float best = logits[0], total = 0, scale = LEVEL_SCALE / sqrtf(temperature), level
    cdef int index, count = record.count
    for index in range(count):
        best = max(best, logits[index])
    for index in range(count):
        level = sqrtf(best - logits[index]) * scale + <float>0.5
        levels[index] = <uint8_t>(level if level < 255 else <float>255)
    for index in range(count):
        total += tree.weights[levels[index]]
    record.prior_scale = 1 / total
    record.q = min(max(evaluation.q, -1), 1)
    record.draw = <uint16_t>(min(max(evaluation.draw, 0), 1) * 65535)
    record.moves_left = <uint16_t>min(max(evaluation.moves_left * 16, 0), 65535)
    record.likeliest = <uint16_t>(<uint8_t*>memchr(levels, 0, count) - levels)


cdef Link store_record(Tree* tree, const Record* record) noexcept nogil:
    cdef size_t size = record_size(record.count)
    cdef uint64_t key = record.key
    cdef Link link = allocate(&tree.ring, size)
    if link:
        # The oldest record of all overlaps its own copy.
        memmove(address(&tree.ring, link), record, size)
        cache_entry(tree, key)[0] = key >> 32 << 32 | link
    return link


cdef inline int size_class(int children) noexcept nogil:
    """A block has room for 2 to this power."""
    return highest_square(2 * children - 1)


cdef inline Link new_block(Tree* tree, int children) noexcept nogil:
    cdef int size = size_class(children)
    cdef Link link = tree.spare[size] if size < SPARE_SIZES else 0
    if link and not is_stale(&tree.ring, link):
        tree.spare[size] = (<Link*>address(&tree.ring, link))[0]
        return link
    return allocate(&tree.ring, sizeof(Node) << size)


cdef inline void give_back_block(Tree* tree, Link link, int children) noexcept nogil:
    cdef int size = size_class(children)
    if size < SPARE_SIZES:
        (<Link*>address(&tree.ring, link))[0] = tree.spare[size]
        tree.spare[size] = link


cdef inline void unlink_lost(const Tree* tree, Node* node) noexcept nogil:
    if not is_alive(&tree.ring, node.record):
        node.record = 0
    if not is_alive(&tree.ring, node.children):
        drop_children(node)


cdef bint move_children(Tree* tree, Node* node, int room) noexcept nogil:
    cdef const Node* old = children_of(tree, node)
    cdef Link link = new_block(tree, room)
    cdef Node* children
    cdef int index
    if not link:
        return False
    node.children = link
    children = children_of(tree, node)
    memmove(children, old, node.opened * sizeof(Node))
    for index in range(node.opened):
        unlink_lost(tree, &children[index])
    return True


cdef void keep_mating_lines(Tree* tree, Node* parent) noexcept nogil:
    """No visit passes through a proof, yet its line must last until the mate is announced."""
    cdef Node* node
    cdef int index
    for index in range(parent.opened):
        node = &children_of(tree, parent)[index]
        while node.mate and is_alive(&tree.ring, node.children):
            if age(&tree.ring, node.children) > tree.ring.third // 2:
                if not move_children(tree, node, node.opened):
                    return
            node = <Node*>best_child(tree, node)


cdef bint refresh(Tree* tree, Node* node) noexcept nogil:
    cdef Link link
    cdef int size
    if not is_alive(&tree.ring, node.record):
        # A new evaluation might order the moves differently, so the children go too.
        node.record = 0
        drop_children(node)
        return True
    if is_stale(&tree.ring, node.record):
        link = store_record(tree, record_of(tree, node))
        if not link:
            return False
        node.record = link
        # The root's record comes by here in every lap, so no spare link lives to wrap round.
        for size in range(SPARE_SIZES):
            if is_stale(&tree.ring, tree.spare[size]):
                tree.spare[size] = 0
    unlink_lost(tree, node)
    if node.opened and is_stale(&tree.ring, node.children):
        if not move_children(tree, node, node.opened):
            return False
        keep_mating_lines(tree, node)
    return True


cdef int next_likeliest(const Record* record, int number) noexcept nogil:
    cdef const uint8_t* levels = levels_of(record)
    cdef uint8_t above = levels[number] + 1, gap = 255
    cdef int index, count = record.count
    cdef void* found = memchr(levels + number + 1, levels[number], count - number - 1)
    if not found:
        # Levels that have had their turn wrap round to the far end.
        for index in range(count):
            gap = min(gap, <uint8_t>(levels[index] - above))
        if levels[number] + 1 + gap > 255:
            return count
        found = memchr(levels, above + gap, count)
    return <int>(<uint8_t*>found - levels)


cdef bint open_children(Tree* tree, Node* node, int count) noexcept nogil:
    cdef const Record* record = record_of(tree, node)
    cdef Link outgrown = node.children
    cdef Node* children
    cdef int index
    if not node.opened:
        node.children, node.upcoming = new_block(tree, count), record.likeliest
        if not node.children:
            return False
    elif size_class(count) > size_class(node.opened):
        if not move_children(tree, node, count):
            return False
        give_back_block(tree, outgrown, node.opened)
        keep_mating_lines(tree, node)
    children = children_of(tree, node)
    for index in range(node.opened, count):
        memset(&children[index], 0, sizeof(Node))
        children[index].prior = prior_of(tree, record, node.upcoming)
        children[index].move = UNNAMED + node.upcoming
        node.upcoming = next_likeliest(record, node.upcoming)
    node.opened = count
    return True


cdef const Node* best_child(const Tree* tree, const Node* node) noexcept nogil:
    cdef const Node* children
    cdef int index, best = 0
    if not is_alive(&tree.ring, node.children):
        return NULL
    children = children_of(tree, node)
    for index in range(1, node.opened):
        if is_better(&children[index], &children[best]):
            best = index
    return &children[best]
