from libc.stdlib cimport abs

from batchmate.board.prefetch cimport prefetch
from batchmate.search.gathering cimport (
    CACHED,
    CUT_OFF,
    DRAWN,
    EVALUATED,
    MATED,
    SETTLED,
    WINNING,
    Step,
)
from batchmate.search.ring cimport address
from batchmate.search.tree cimport (
    Node,
    Record,
    best_child,
    cache_entry,
    children_of,
    record_of,
    store_record,
)

cdef enum:
    LOOK_AHEAD = 16  # steps


cdef void cancel_steps(Tree* tree, Gathering* gathering) noexcept nogil:
    cdef Step* step
    cdef int index
    for index in range(gathering.size):
        step = &gathering.steps[index]
        if step.parent < 0:
            step.node = &tree.root
        else:
            step.node = children_of(tree, gathering.steps[step.parent].node) + step.child
        step.node.in_flight -= step.visits


cdef inline void set_result(Step* step, double value, float draw, float moves_left) noexcept nogil:
    step.value_sum = value * step.playouts
    step.draw_sum = draw * step.playouts
    step.moves_left_sum = moves_left * step.playouts


cdef inline void attach_record(Tree* tree, Step* step) noexcept nogil:
    cdef Node* node = step.node
    cdef const Record* record = step.draft
    if step.kind == CACHED:
        record = <const Record*>address(&tree.ring, step.cached)
    if node.drawn:
        # Its visits were for a repetition that no longer counts.
        node.drawn = node.visits = 0
    if not node.record:
        node.record = step.cached if step.kind == CACHED else store_record(tree, record)
    set_result(step, -record.q * step.damping,
               1 - step.damping * (1 - record.draw / <float>65535), record.moves_left / <float>16)


cdef inline int mate_from_children(const Tree* tree, const Node* node) noexcept nogil:
    cdef int reply = best_child(tree, node).mate
    if reply > 0:
        return -reply - 1
    if reply < 0 and node.opened == record_of(tree, node).count:
        return -reply + 1
    return 0


cdef inline bint prove(Node* node, int mate) noexcept nogil:
    """Returns whether that is news."""
    if not mate or (node.mate and abs(node.mate) <= abs(mate)):
        return False
    node.mate, node.value, node.draw = mate, 1 if mate > 0 else -1, 0
    return True


cdef inline void add_playouts(Node* node, const Step* step) noexcept nogil:
    cdef double share
    node.visits += step.playouts
    share = 1.0 / node.visits
    node.value += (step.value_sum - node.value * step.playouts) * share
    node.draw += (step.draw_sum - node.draw * step.playouts) * <float>share
    node.moves_left += (step.moves_left_sum - node.moves_left * step.playouts) * <float>share


cdef int64_t back_up_steps(Tree* tree, Gathering* gathering) noexcept nogil:
    cdef Step* step
    cdef Step* parent
    cdef int64_t playouts = 0
    cdef int index, mate
    cancel_steps(tree, gathering)
    for index in range(gathering.size - 1, -1, -1):
        step = &gathering.steps[index]
        if index >= LOOK_AHEAD and (step - LOOK_AHEAD).kind == EVALUATED:
            prefetch(cache_entry(tree, (step - LOOK_AHEAD).draft.key))
        if not step.playouts:
            continue
        step.node.move, mate = step.move, 0
        if step.kind in (EVALUATED, CACHED, WINNING):
            attach_record(tree, step)
        elif step.kind == DRAWN or step.kind == CUT_OFF:
            step.node.drawn |= step.kind == DRAWN
            set_result(step, 0, 1, 0)
        elif step.kind == MATED:
            mate = 1
            set_result(step, 1, 0, 0)
        elif step.kind == SETTLED:
            set_result(step, 1 if step.node.mate > 0 else -1, 0, abs(step.node.mate) - 1)
        elif step.child_proven:
            mate = mate_from_children(tree, step.node)
        add_playouts(step.node, step)
        if step.parent < 0:
            playouts += step.playouts
            continue
        parent = &gathering.steps[step.parent]
        parent.child_proven |= prove(step.node, mate)
        parent.playouts += step.playouts
        parent.value_sum -= step.value_sum
        parent.draw_sum += step.draw_sum
        parent.moves_left_sum += step.moves_left_sum + step.playouts
    return playouts
