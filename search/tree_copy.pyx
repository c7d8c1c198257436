from libc.stdlib cimport free, realloc
from libc.string cimport memcpy

from batchmate.search.ring cimport is_alive
from batchmate.search.tree cimport Record, children_of, levels_of, record_of


cdef class TreeCopy:
    def __dealloc__(self):
        free(self.nodes)
        free(self.levels)

    cdef bint take(self, const Tree* tree) noexcept nogil:
        cdef const Record* record
        cdef const Node* source
        cdef CopiedNode* node
        cdef size_t index = 0
        cdef int child
        memcpy(self.weights, tree.weights, sizeof(self.weights))
        if not reserve(<void**>&self.nodes, &self.capacity, 1, sizeof(CopiedNode)):
            return False
        self.nodes[0].source, self.size = &tree.root, 1
        while index < self.size:
            source = self.nodes[index].source
            if not reserve(<void**>&self.nodes, &self.capacity, self.size + source.opened,
                           sizeof(CopiedNode)):
                return False
            node, index = &self.nodes[index], index + 1
            copy_figures(node, source)
            if not is_alive(&tree.ring, source.record):
                continue
            record = record_of(tree, source)
            if not reserve(<void**>&self.levels, &self.level_capacity,
                           self.level_count + record.count, 1):
                return False
            node.move_count, node.prior_scale = record.count, record.prior_scale
            node.first_level, node.first_child = self.level_count, self.size
            memcpy(self.levels + self.level_count, levels_of(record), record.count)
            self.level_count += record.count
            node.opened = source.opened if is_alive(&tree.ring, source.children) else 0
            for child in range(node.opened):
                self.nodes[self.size].source = &children_of(tree, source)[child]
                self.size += 1
        return True

    def figures(self, size_t index):
        """A node's visits, value or None, chance of a draw, and plies to a proven mate or 0."""
        cdef const CopiedNode* node = self.at(index)
        value = (1.0 if node.mate > 0 else -1.0) if node.mate else node.value
        draw = 0.0 if node.mate else node.draw
        return node.visits, value if node.has_value else None, draw, node.mate

    def children(self, size_t index):
        """For each legal move, as they are generated: its node or None, and its prior."""
        cdef const CopiedNode* node = self.at(index)
        cdef size_t child
        if not node.move_count:
            return []
        cdef bytes levels = self.levels[node.first_level:node.first_level + node.move_count]
        moves = [(None, self.weights[level] * node.prior_scale) for level in levels]
        # Moves are opened from the lowest level up.
        numbers = sorted(range(node.move_count), key=levels.__getitem__)
        for child in range(node.opened):
            moves[numbers[child]] = (
                node.first_child + child, self.nodes[node.first_child + child].prior)
        return moves

    cdef const CopiedNode* at(self, size_t index) except NULL:
        if index >= self.size:
            raise IndexError(f"there is no node {index}")
        return &self.nodes[index]


cdef inline void copy_figures(CopiedNode* node, const Node* source) noexcept nogil:
    node.visits, node.mate, node.prior = source.visits, source.mate, source.prior
    node.value, node.draw = source.value, source.draw
    node.has_value = source.visits or source.mate or source.drawn
    node.opened = node.move_count = 0


cdef bint reserve(void** memory, size_t* capacity, size_t count, size_t size) noexcept nogil:
    cdef void* larger
    if count > capacity[0]:
        larger = realloc(memory[0], 2 * count * size)
        if not larger:
            return False
        memory[0], capacity[0] = larger, 2 * count
    return True
