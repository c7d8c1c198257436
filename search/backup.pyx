from batchmate.search.atomics cimport claim
from batchmate.search.gathering cimport (
    CYCLE,
    EVALUATED,
    INNER,
    KNOWN,
    MATE,
    RULED,
    Step,
    time_root,
)
from batchmate.search.graph cimport (
    FINAL,
    HOLDS,
    ONE,
    TIPPED,
    ZEROING,
    Edge,
    Graph,
    Identity,
    Node,
    claim_edges,
    edges_of,
    find_node,
    likeliest,
    lock_node,
    next_likeliest,
    node_at,
    open_edges,
    prior_of,
    set_prior,
    store_node,
    unlock_node,
)
from batchmate.search.ring cimport Link
from batchmate.search.table cimport bucket_for, enter
from batchmate.search.task cimport Parameters
from batchmate.search.values cimport (
    Assessment,
    assess,
    evaluation_of,
    hold_draw,
    mate_in,
    recent_share,
    take_cycles,
    take_value,
)

cdef enum:
    LOOK_AHEAD = 4  # steps

cdef int TABLE_WIN = ONE - ONE // 1000  # short of a mate, which says how long it takes


cdef void cancel_steps(Gathering* gathering) noexcept nogil:
    """The gathering's own thread may be examining its leaves meanwhile."""
    cdef const Step* step
    cdef const Step* child
    cdef Node* node
    cdef Link link
    cdef int index, number
    for index in range(gathering.size):
        step = &gathering.steps[index]
        if step.children:
            link = step.link
            node = lock_node(&gathering.graph, &link)
            for number in range(step.children):
                child = &gathering.steps[step.first_child + number]
                edges_of(&gathering.graph, node)[child.edge].in_flight -= child.visits
            unlock_node(node)


cdef void favour(Graph* graph, Node* node, int number, float prior, int flags) noexcept nogil:
    cdef int index = 0, next_number = likeliest(node)
    cdef Edge* edge
    while next_number != number:
        index, next_number = index + 1, next_likeliest(node, next_number)
    if index < node.opened or open_edges(graph, node, index + 1):
        edge = edges_of(graph, node) + index
        edge.flags |= flags
        set_prior(edge, max(prior_of(edge), prior))
        hold_draw(edge)


cdef inline void update_edge(const Parameters* parameters, Edge* edge, const Step* step,
                             const Assessment* child) noexcept nogil:
    edge.in_flight -= step.visits
    if step.link and not edge.mate:
        edge.child = step.link
    if not step.playouts:
        return
    edge.visits += step.playouts
    if edge.mate or edge.flags & FINAL:  # Another batch may have been quicker.
        return
    edge.move = step.move
    edge.flags |= 0 if step.rule50 else ZEROING
    if step.kind == CYCLE:
        take_cycles(edge, step.playouts)
    elif step.kind == RULED:
        edge.flags |= step.flag
        edge.value, edge.draw = step.result * TABLE_WIN, 0 if step.result else ONE
    else:
        if edge.cycles or step.cycles:
            edge.cycles = <int>(edge.cycles + recent_share(edge, step.playouts) * (
                <float>255 * step.cycles / step.playouts - edge.cycles))
        take_value(parameters, edge, child)


cdef inline void update_node(Gathering* gathering, Step* step, Assessment* result) noexcept nogil:
    cdef Graph* graph = &gathering.graph
    cdef Node* node = lock_node(graph, &step.link)
    cdef Edge* edges = edges_of(graph, node)
    cdef const Step* child
    cdef int index
    time_root(gathering, step, -1)
    for index in range(step.first_child, step.first_child + step.children):
        child = &gathering.steps[index]
        update_edge(&gathering.task.parameters, &edges[child.edge], child,
                    &gathering.assessments[index])
        step.playouts += child.playouts
        if not step.depth:
            gathering.root_changed |= edges[child.edge].mate != 0 or child.kind == RULED
    if step.tip:
        favour(graph, node, step.tip - 1, gathering.task.parameters.scout_prior, TIPPED)
    if step.perpetual:
        favour(graph, node, step.perpetual - 1, gathering.task.parameters.scout_prior,
               TIPPED | HOLDS)
    if step.playouts:
        result[0] = assess(graph, &gathering.task, node, step.depth)
    time_root(gathering, step, 1)
    unlock_node(node)


cdef inline void add_node(Graph* graph, Step* step) noexcept nogil:
    """Without room for the node, its edge still takes its value."""
    if step.depth:  # Another path may have led here since the leaf was examined.
        step.link = find_node(graph, Identity(step.draft.key, step.draft.check))
        if step.link:
            step.kind = KNOWN
            return
    step.link = store_node(graph, step.draft)
    if step.link and step.depth:
        enter(&graph.table, &graph.lease, step.draft.key, step.link)


cdef inline void look_ahead(const Graph* graph, const Step* near, const Step* far) noexcept nogil:
    """Another thread may have taken their cache lines since they were selected."""
    if near.link:
        claim_edges(graph, near.link)
    if far.link:
        claim(node_at(graph, far.link))
    elif far.kind == EVALUATED:
        claim(bucket_for(&graph.table, far.draft.key))


cdef void back_up_steps(Gathering* gathering) noexcept nogil:
    cdef Step* step
    cdef Assessment* result
    cdef int index
    for index in range(gathering.size - 1, -1, -1):
        step, result = &gathering.steps[index], &gathering.assessments[index]
        if index >= 2 * LOOK_AHEAD:
            look_ahead(&gathering.graph, step - LOOK_AHEAD, step - 2 * LOOK_AHEAD)
        if step.kind == EVALUATED:
            result[0] = evaluation_of(step.draft)
            add_node(&gathering.graph, step)
        if step.kind == MATE:
            result[0] = mate_in(step.result)
        elif step.kind == KNOWN or (step.kind == INNER and step.children):
            update_node(gathering, step, result)
