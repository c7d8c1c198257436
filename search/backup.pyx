from libc.stdlib cimport abs

from batchmate.board.prefetch cimport prefetch
from batchmate.search.gathering cimport (
    CACHED,
    CUT_OFF,
    DRAWN,
    EVALUATED,
    INNER,
    MATED,
    SETTLED,
    TABLED,
    WINNING,
    Step,
    is_tabled,
)
from batchmate.search.ring cimport address
from batchmate.search.tree cimport (
    TABLE_DRAW,
    Record,
    best_child,
    cache_entry,
    children_of,
    next_likeliest,
    open_children,
    record_of,
    store_record,
)

cdef enum:
    LOOK_AHEAD = 16  # steps
    # Visits that the children do not account for went to a lost branch, an expired draw or a
    # table no longer in use. Past this many they would keep a fresh search from telling.
    MOST_OWN_VISITS = 32

cdef float TABLE_WIN_VALUE = 0.999  # short of a mate, which says how long it takes


cdef inline Step* locate(Tree* tree, Gathering* gathering, int index) noexcept nogil:
    """Steps must be located in order."""
    cdef Step* step = &gathering.steps[index]
    if step.parent < 0:
        step.node = &tree.root
    else:
        step.node = children_of(tree, gathering.steps[step.parent].node) + step.child
    return step


cdef void cancel_steps(Tree* tree, Gathering* gathering) noexcept nogil:
    cdef Step* step
    cdef int index
    for index in range(gathering.size):
        step = locate(tree, gathering, index)
        step.node.in_flight -= step.visits


cdef inline void favour(Tree* tree, Node* node, int number, float prior) noexcept nogil:
    cdef const Record* record = record_of(tree, node)
    cdef int index = 0, next_number = record.likeliest
    cdef Node* child
    if number >= record.count:
        return
    while next_number != number:
        index, next_number = index + 1, next_likeliest(record, next_number)
    if index < node.opened or open_children(tree, node, index + 1):
        child = children_of(tree, node) + index
        child.prior = max(child.prior, prior)


cdef void follow_tips(Tree* tree, const Task* task, Gathering* gathering) noexcept nogil:
    """This moves nodes, so it comes before the steps are located for their back-up."""
    cdef Step* step
    cdef int index
    for index in range(gathering.size):
        step = locate(tree, gathering, index)
        if step.tip:
            favour(tree, step.node, step.tip - 1, task.parameters.scout_prior)


cdef inline void end_visits(Step* step, float value, float draw, float moves_left) noexcept nogil:
    cdef Node* node = step.node
    cdef float share = <float>step.playouts / (node.visits + step.playouts)
    node.value = node.own = node.value + (value - node.value) * share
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
    end_visits(step, -record.q * step.damping,
               1 - step.damping * (1 - record.draw / <float>65535), record.moves_left / <float>16)


cdef inline float preference(float sharpness, float advantage) noexcept nogil:
    """Close to exp(sharpness * advantage), but cheap, and bounded so that no fluke takes over."""
    cdef float root = min(max(1 + sharpness / 4 * advantage, <float>0.05), <float>2)
    return (root * root) * (root * root)


cdef inline void weigh_children(const Tree* tree, Node* node,
                                const Parameters* parameters) noexcept nogil:
    """With Lc0's parameters, the node's value is the mean of its visits.

    That mean is slow to forget replies that were tried and found bad. Sharpness counts the better
    replies' visits for more, which is a step towards minimax. While visits are few, the best of
    them is mostly luck, so the node's evaluation and its priors get some weight of their own.
    """
    cdef const Node* children = children_of(tree, node)
    cdef const Node* child
    cdef float weight, weights = 0, values = 0
    cdef int64_t visits = 0
    cdef int index
    for index in range(node.opened):
        child = &children[index]
        visits += child.visits
        weight = child.visits + parameters.prior_weight * child.prior if child.visits else 0
        weight *= preference(parameters.sharpness, child.value + node.value)
        weights += weight
        values += weight * child.value
    if not visits:
        return
    cdef int64_t own_visits = min(max(node.visits - visits, 0), MOST_OWN_VISITS)
    cdef float share = visits / (visits + own_visits + (parameters.own_weight - 1))
    node.value = min(max((1 - share) * node.own - share * values / weights, -1), 1)


cdef inline void take_verdict(Node* node) noexcept nogil:
    node.value = node.own = TABLE_WIN_VALUE * (node.verdict - <int>TABLE_DRAW)
    node.draw = node.verdict == TABLE_DRAW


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


cdef void reassess(const Tree* tree, const Parameters* parameters, Node* node) noexcept nogil:
    prove(node, mate_from_children(tree, node))
    if not node.mate:
        weigh_children(tree, node, parameters)


cdef inline void add_playouts(Node* node, const Step* step) noexcept nogil:
    cdef double share
    node.visits += step.playouts
    share = 1.0 / node.visits
    node.draw += (step.draw_sum - node.draw * step.playouts) * <float>share
    node.moves_left += (step.moves_left_sum - node.moves_left * step.playouts) * <float>share


cdef inline void revalue(const Tree* tree, const Task* task, const Step* step) noexcept nogil:
    cdef Node* node = step.node
    node.verdict = max(node.verdict, step.verdict)
    if node.mate and step.depth:
        return
    if step.depth and is_tabled(task, node):
        take_verdict(node)
    else:
        weigh_children(tree, node, &task.parameters)


cdef int64_t back_up_steps(Tree* tree, const Task* task, Gathering* gathering) noexcept nogil:
    cdef Step* step
    cdef Step* parent
    cdef int64_t playouts = 0
    cdef int index, mate
    if gathering.tips:
        follow_tips(tree, task, gathering)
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
            end_visits(step, 0, 1, 0)
        elif step.kind == MATED:
            mate = 1
            end_visits(step, 1, 0, 0)
        elif step.kind == SETTLED:
            end_visits(step, 1 if step.node.mate > 0 else -1, 0, abs(step.node.mate) - 1)
        elif step.kind == TABLED:
            step.draw_sum = step.node.draw * step.playouts
        elif step.child_proven:
            mate = mate_from_children(tree, step.node)
        add_playouts(step.node, step)
        if step.kind == INNER or step.kind == TABLED:
            revalue(tree, task, step)
        if step.parent < 0:
            playouts += step.playouts
            continue
        parent = &gathering.steps[step.parent]
        parent.child_proven |= prove(step.node, mate)
        parent.playouts += step.playouts
        parent.draw_sum += step.draw_sum
        parent.moves_left_sum += step.moves_left_sum + step.playouts
    return playouts
