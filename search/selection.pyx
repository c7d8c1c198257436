from libc.limits cimport INT_MIN
from libc.math cimport INFINITY, fabsf, logf, sqrtf
from libc.stdint cimport int64_t, uint16_t
from libc.string cimport memset

from batchmate.board.bitboards cimport highest_square
from batchmate.board.position cimport MAX_MOVES
from batchmate.search.atomics cimport claim
from batchmate.search.gathering cimport (
    COLLISION,
    CYCLE,
    INNER,
    KNOWN,
    LEAF,
    SETTLED,
    Step,
    time_root,
)
from batchmate.search.graph cimport (
    MAX_DEPTH,
    MAX_IN_FLIGHT,
    PROVEN,
    ZEROING,
    EdgeList,
    Graph,
    Node,
    claim_edges,
    edges_of,
    from_parts,
    has_value,
    keep_mating_lines,
    list_of,
    lock_node,
    move_edges,
    move_node,
    node_at,
    open_edges,
    prior_of,
    unlock_node,
)
from batchmate.search.history cimport RULE50_LIMIT
from batchmate.search.kernels.edges cimport FINAL, Candidates, Totals
from batchmate.search.ranking cimport rank_moves
from batchmate.search.ring cimport is_alive, is_stale
from batchmate.search.shares cimport Rating, Shares, rate, share_out
from batchmate.search.task cimport Parameters, draw_value_at
from batchmate.search.values cimport mean_moves_left, utility_of

cdef float MOVES_LEFT_THRESHOLD = 0.8

cdef enum:
    LOOK_AHEAD = 3  # steps
    # More visits take long to split, and are for the nodes that every thread wants.
    MOST_SHARED_UNDER_LOCK = 16


cdef inline float exploration(const Parameters* parameters, float visits) noexcept nogil:
    cdef float growth = parameters.cpuct_factor * log_of_one_plus(visits / parameters.cpuct_base)
    return sqrtf(max(visits, <float>1)) * (parameters.cpuct + growth)


cdef inline float log_of_one_plus(float x) noexcept nogil:
    """To four digits. Most nodes have few visits, and need not wait for the C library."""
    return x * (6 + x) / (6 + 4 * x) if x < 0.25 else logf(1 + x)


cdef inline float widening(float surprise, float shortfall) noexcept nogil:
    """A side that falls short must look for other moves. One that gains needs only the one."""
    return 1 + surprise * shortfall if shortfall > 0 else 1 / (1 - surprise * shortfall)


cdef inline float untried_value(const Parameters* parameters, float searched, float own,
                                float tried_prior) noexcept nogil:
    cdef float parent = searched + parameters.fpu_own_share * (own - searched)
    cdef float value = parent - parameters.fpu_reduction * sqrtf(tried_prior)
    return value - parameters.fpu_loss_weight * (value + 1)


cdef inline float moves_left_utility(const Parameters* parameters, const Edge* edge,
                                     float usual) noexcept nogil:
    """Lc0's moves-left term: end a won game sooner, and a lost one later."""
    cdef float cap = parameters.moves_left_cap, value = from_parts(edge.value)
    cdef float delay = parameters.moves_left_slope * (edge.moves_left - usual)
    cdef float x = max(fabsf(value) - MOVES_LEFT_THRESHOLD, <float>0) / (1 - MOVES_LEFT_THRESHOLD)
    return min(max(delay, -cap), cap) * (<float>1.6521 - <float>0.6521 * x) * (
        -x if value > 0 else x)


cdef void level_lines(const Task* task, const Edge* edges, int moves, Candidates* candidates,
                      float explore) noexcept nogil:
    """Gives the root's best lines one value, that of the last, so that each gets a fair look.

    The k-th then has 1/k of the first one's visits, whatever its prior, and one at once. The other
    moves compete with the last line, which is the one that they would have to displace.
    """
    cdef const Edge* edge
    cdef uint16_t order[MAX_MOVES]
    cdef int rank, count = 0
    cdef float value = INFINITY, weights = 0
    rank_moves(task, edges, moves, order)
    for rank in range(task.lines):
        if not edges[order[rank]].mate:
            order[count] = order[rank]
            value = min(value, candidates.value[order[count]])
            count += 1
            weights += <float>1 / count
    for rank in range(count):
        edge = &edges[order[rank]]
        rate(candidates, order[rank], value, explore / (weights * (rank + 1)),
             candidates.load[order[rank]])
        if not (has_value(edge) or edge.in_flight):
            candidates.score[order[rank]] = INFINITY


cdef void cut_forced_visits(const Task* task, Edge* edges, int count) noexcept nogil:
    """As in Wu, "Accelerating Self-Play Learning in Go", section 3.2."""
    cdef uint16_t order[MAX_MOVES]
    cdef int rank, ranked = rank_moves(task, edges, count, order)
    cdef const Edge* best = &edges[order[0]]
    cdef Edge* edge
    cdef int64_t visits = 0
    for rank in range(ranked):
        visits += edges[order[rank]].visits
    cdef double explore = exploration(&task.parameters, visits), gap
    cdef double score = (
        utility_of(best, task.draw_value) + explore * prior_of(best) / (1 + best.visits))
    for rank in range(1, ranked):
        edge = &edges[order[rank]]
        gap = score - utility_of(edge, task.draw_value)
        if gap > 0:
            edge.visits = <int64_t>min(<double>edge.visits, max(explore * prior_of(edge) / gap, 1))


cdef inline int milestone(const Task* task, int64_t before, int depth, int visits) noexcept nogil:
    """A kept root counts from nothing, as it had only a deeper node's share of the effort."""
    before = max(before + 1 - (0 if depth or task.horizon else task.kept_visits), 0)
    cdef int64_t reached = <int64_t>1 << (highest_square(before + visits | 1) & ~1)
    return <int>min(reached, 1 << 30) if reached > before else 0


cdef inline bint adjust(const Task* task, const Node* node, const Edge* edges, int depth,
                        float utility, float visits, float explore,
                        Candidates* candidates) noexcept nogil:
    """Adds what few nodes need to the candidates' values, and returns whether there was any."""
    cdef bint hurry = task.has_moves_left and fabsf(utility) > MOVES_LEFT_THRESHOLD and visits
    cdef float usual = mean_moves_left(edges, node.opened, visits) if hurry else 0, change
    cdef int index
    if depth and not hurry:
        return False
    for index in range(node.opened):
        change = -INFINITY if depth == 0 and task.excluded[index] else 0
        if hurry and edges[index].visits:
            change += moves_left_utility(&task.parameters, &edges[index], usual)
        candidates.value[index] += change
        candidates.score[index] += change
    if depth == 0 and task.lines > 1:
        level_lines(task, edges, node.opened, candidates, explore)
    return True


cdef inline int admit(Gathering* gathering, const Totals* totals, int visits) noexcept nogil:
    """How many of the visits may pass a node. The rest are collisions.

    Visits that crowd into a little-searched node are all chosen before any result is known, and
    go on to swamp its value. One may always pass until the batch has a playout, or it could hang.
    """
    if not gathering.is_limited:
        return visits
    cdef float room = 1 + gathering.task.parameters.node_share * totals.visits - totals.in_flight
    cdef int admitted = <int>min(max(room, <float>(gathering.playouts == 0)), <float>visits)
    gathering.refused += visits - admitted
    return admitted


cdef inline int rate_moves(Gathering* gathering, const Node* node, Step* step,
                           Rating* rating) noexcept nogil:
    """Returns how many of the step's visits go on. With none, the moves are not rated."""
    cdef const Task* task = &gathering.task
    cdef const Parameters* parameters = &task.parameters
    cdef const EdgeList* header = list_of(&gathering.graph, node)
    cdef const Edge* edges = <Edge*>(header + 1)
    cdef float draw_value = draw_value_at(task, step.depth), searched = from_parts(header.utility)
    cdef float own = from_parts(node.value) + draw_value * from_parts(node.draw)
    cdef Totals totals
    task.kernels.total(edges, node.opened, &totals)
    cdef int visits = admit(gathering, &totals, step.visits)
    if not visits:
        return 0
    cdef float explore = (
        exploration(parameters, totals.visits) * widening(parameters.surprise, own - searched))
    rating.untried = untried_value(parameters, searched, own, totals.tried_prior)
    task.kernels.rate(edges, node.opened, draw_value, rating.untried, explore, &rating.candidates,
                      &rating.best)
    if adjust(task, node, edges, step.depth, searched, totals.visits, explore, &rating.candidates):
        task.kernels.choose(rating.candidates.score, node.opened, &rating.best)
    rating.opened, rating.upcoming = node.opened, header.upcoming
    rating.bonus_scale = explore * header.prior_scale
    step.milestone = milestone(task, <int64_t>(totals.visits + totals.in_flight), step.depth,
                               visits)
    step.utility = header.utility
    return visits


cdef inline void follow(Gathering* gathering, int parent, Edge* edge, int index,
                        int visits) noexcept nogil:
    cdef Step* before = &gathering.steps[parent]
    cdef Step* step = &gathering.steps[gathering.size]
    cdef const char* node
    memset(step, 0, sizeof(Step))
    step.parent, step.edge, step.visits, step.move = parent, index, visits, edge.move
    step.depth, step.rule50 = before.depth + 1, 0 if edge.flags & ZEROING else before.rule50 + 1
    step.value = edge.value
    if edge.flags & FINAL:
        step.kind, step.playouts = SETTLED, visits
    elif is_alive(&gathering.graph.lease, edge.child):
        step.link, node = edge.child, <char*>node_at(&gathering.graph, edge.child)
        claim(node)
        claim(node + 48)
    elif (edge.in_flight and not edge.cycles) or not gathering.leaves_left:
        step.kind = COLLISION
    else:
        step.kind, step.was_tried = LEAF, edge.visits > 0
        gathering.leaves_left -= 1
        step.leads_to_leaf = True
        while parent >= 0 and not gathering.steps[parent].leads_to_leaf:
            gathering.steps[parent].leads_to_leaf, parent = True, gathering.steps[parent].parent
    edge.in_flight += visits
    gathering.size += 1


cdef inline int cycle_length(const Step* steps, const Step* step) noexcept nogil:
    """The plies since its position last stood on its path, or 0."""
    cdef const Step* earlier = step
    cdef int back
    for back in range(1, min(<int>step.rule50, step.depth - 1) // 2 + 1):
        earlier = &steps[steps[earlier.parent].parent]
        if earlier.position == step.position:
            return 2 * back
    return 0


cdef Step* blame_for_cycle(const Task* task, Step* steps, Step* last, int plies) noexcept nogil:
    """The step at which the side ahead gave up most, or else the last.

    The last is often the right way back from a detour, and other paths need its value.
    """
    cdef Step* step = last
    cdef Step* blamed = last
    cdef Step* before
    cdef int _ply, most = INT_MIN
    for _ply in range(plies):
        before = &steps[step.parent]
        if (from_parts(before.utility) > draw_value_at(task, before.depth)
                and before.utility - step.value > most):
            blamed, most = step, before.utility - step.value
        step = before
    return blamed


cdef inline Node* enter_node(Graph* graph, Step* step) noexcept nogil:
    """Locks it, with edges that will last out the batch. Returns NULL if the ring refuses."""
    cdef Node* node = lock_node(graph, &step.link)
    cdef bint is_ready = not is_stale(&graph.lease, step.link)
    if not is_ready and move_node(graph, node, &step.link):
        unlock_node(node_at(graph, step.link))
        keep_mating_lines(graph, step.link)
        node, is_ready = lock_node(graph, &step.link), True
    if is_ready and not node.opened:
        is_ready = open_edges(graph, node, 1)
    elif is_ready and is_stale(&graph.lease, node.edges):
        is_ready = move_edges(graph, node, node.opened)
    if is_ready:
        return node
    unlock_node(node)
    return NULL


cdef inline void branch(Gathering* gathering, int index, Node* node, int edges_needed,
                        Shares* shares) noexcept nogil:
    cdef Step* step = &gathering.steps[index]
    cdef int number, edge, share
    if edges_needed > node.opened:
        open_edges(&gathering.graph, node, edges_needed)
    cdef Edge* edges = edges_of(&gathering.graph, node)
    step.first_child = gathering.size
    for number in range(shares.count):
        edge = shares.edges[number]
        share, shares.visits[edge] = shares.visits[edge], 0
        if edge < node.opened and gathering.size < gathering.capacity:
            share = min(share, MAX_IN_FLIGHT - edges[edge].in_flight)
            if share:
                follow(gathering, index, &edges[edge], edge, share)
    step.children = gathering.size - step.first_child


cdef inline void visit(Gathering* gathering, int index, Rating* rating,
                       Shares* shares) noexcept nogil:
    """A step that takes no edge stays INNER, and its visits are collisions."""
    cdef Graph* graph = &gathering.graph
    cdef Step* step = &gathering.steps[index]
    cdef Node* node = node_at(graph, step.link)
    step.position = node.key >> 32 << 16 | node.check
    if step.rule50 == RULE50_LIMIT and step.depth or step.depth == MAX_DEPTH:
        step.kind, step.playouts = CYCLE, step.visits
        return
    cdef int plies = cycle_length(gathering.steps, step)
    cdef Step* blamed
    if plies:
        blamed = blame_for_cycle(&gathering.task, gathering.steps, step, plies)
        step.kind, step.playouts = CYCLE if blamed == step else KNOWN, step.visits
        blamed.cycles += step.visits
        return
    node = enter_node(graph, step)
    if node == NULL:
        return
    time_root(gathering, step, -1)
    if step.depth and list_of(graph, node).utility == PROVEN:
        step.kind, step.playouts = KNOWN, 1
        unlock_node(node)
        return
    cdef int visits = rate_moves(gathering, node, step, rating)
    if not visits:
        time_root(gathering, step, 1)
        unlock_node(node)
        return
    if visits > MOST_SHARED_UNDER_LOCK:
        time_root(gathering, step, 1)
        unlock_node(node)
    share_out(&gathering.task, node, visits, rating, shares)
    if visits > MOST_SHARED_UNDER_LOCK:
        node = lock_node(graph, &step.link)
        time_root(gathering, step, -1)
    branch(gathering, index, node, rating.opened, shares)
    time_root(gathering, step, 1)
    unlock_node(node)


cdef void select_leaves(Gathering* gathering, int visits) noexcept nogil:
    """Breadth first, so that the paths wait for memory side by side."""
    cdef Rating rating
    cdef Shares shares
    cdef Step* steps = gathering.steps
    cdef int index = gathering.size, claimed = index
    memset(shares.visits, 0, sizeof(shares.visits))
    memset(&steps[index], 0, sizeof(Step))
    steps[index].parent, steps[index].visits, steps[index].link = -1, visits, gathering.root
    steps[index].rule50 = gathering.line[gathering.root_index].rule50
    gathering.size += 1
    if not gathering.root:
        steps[index].kind, steps[index].leads_to_leaf = LEAF, True
    while index < gathering.size:
        while claimed < min(index + LOOK_AHEAD + 1, gathering.size):
            if steps[claimed].link:
                claim_edges(&gathering.graph, steps[claimed].link)
            claimed += 1
        if steps[index].kind == INNER:
            visit(gathering, index, &rating, &shares)
        index += 1
