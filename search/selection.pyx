from libc.math cimport INFINITY, fabs, logf, sqrt
from libc.stdint cimport int64_t, uint8_t, uint16_t
from libc.stdlib cimport abs
from libc.string cimport memset

from batchmate.board.bitboards cimport highest_square
from batchmate.board.position cimport MAX_MOVES
from batchmate.board.prefetch cimport prefetch
from batchmate.search.gathering cimport (
    COLLISION,
    CUT_OFF,
    INNER,
    LEAF,
    SETTLED,
    TABLED,
    Parameters,
    Step,
    is_tabled,
)
from batchmate.search.root cimport rank_moves, standing
from batchmate.search.tree cimport (
    MAX_IN_FLIGHT,
    UNASKED,
    Node,
    Record,
    children_of,
    next_likeliest,
    open_children,
    prior_of,
    record_of,
    refresh,
)

cdef double MOVES_LEFT_THRESHOLD = 0.8
# A mate that is too slow is a good lead, but must not hold on to every visit.
cdef double SLOW_MATE_WEIGHT = 0.1
# In positions. Fewer find only what the network sees, and more would hold the batch up too long.
cdef double LEAST_SCOUTED = 64, MOST_SCOUTED = 200_000

# A child's score is `value + bonus / load`.
cdef struct Candidate:
    double value
    double bonus
    double load
    double score

cdef struct Descent:
    Tree* tree
    const Task* task
    Gathering* gathering
    Candidate candidates[MAX_MOVES]  # shared by all depths, as a node is done with it first


cdef inline bint is_settled(const Task* task, const Node* node, int depth) noexcept nogil:
    """A mate for the root's side that lies past the horizon is searched on, for a quicker one."""
    return node.mate != 0 and (
        (node.mate > 0) != (depth & 1) or depth - 1 + abs(node.mate) <= task.horizon)


cdef inline double exploration(const Parameters* parameters, int64_t visits) noexcept nogil:
    return sqrt(<double>max(visits, 1)) * (
        parameters.cpuct + parameters.cpuct_factor * logf(1 + visits / parameters.cpuct_base))


cdef inline double widening(double rate, double shortfall) noexcept nogil:
    """A side that falls short must look for other moves. One that gains needs only the one."""
    return 1 + rate * shortfall if shortfall > 0 else 1 / (1 - rate * shortfall)


cdef inline double untried_value(const Parameters* parameters, const Node* node,
                                 double tried_prior) noexcept nogil:
    cdef double parent = node.value + parameters.fpu_own_share * (node.own - node.value)
    cdef double value = -parent - parameters.fpu_reduction * sqrt(tried_prior)
    return value - parameters.fpu_loss_weight * (value + 1)


cdef inline double moves_left_utility(const Parameters* parameters, const Node* node,
                                      const Node* child) noexcept nogil:
    """Lc0's moves-left term: end a won game sooner, and a lost one later."""
    cdef double cap = parameters.moves_left_cap
    cdef double delay = parameters.moves_left_slope * (child.moves_left - node.moves_left)
    cdef double x = max(fabs(child.value) - MOVES_LEFT_THRESHOLD, 0) / (1 - MOVES_LEFT_THRESHOLD)
    return min(max(delay, -cap), cap) * (1.6521 - 0.6521 * x) * (-x if child.value > 0 else x)


cdef inline void rate(Candidate* candidate, double value, double bonus,
                      int64_t visits) noexcept nogil:
    candidate.value, candidate.bonus, candidate.load = value, bonus, <double>(1 + visits)
    candidate.score = value + bonus / candidate.load


cdef inline int best_candidate(const Candidate* candidates, int count,
                               double* runner_up) noexcept nogil:
    """Returns -1 if every move is barred."""
    cdef double top = -INFINITY, second = -INFINITY, score
    cdef int index, best = -1
    for index in range(count):
        score = candidates[index].score
        second = max(second, min(score, top))
        best = index if score > top else best
        top = max(top, score)
    runner_up[0] = second
    return best


cdef inline int visits_while_best(const Candidate* best, double runner_up,
                                  int visits) noexcept nogil:
    """Visits in flight shrink only the bonus, so a batch spreads out without biasing values."""
    if visits == 1 or best.value >= runner_up:
        return visits
    return <int>min(max(best.bonus / (runner_up - best.value) - best.load + 1, 1), visits)


cdef void level_lines(Descent* descent, double explore) noexcept nogil:
    """Gives the root's best lines one value, that of the last, so that each gets a fair look.

    The k-th then has 1/k of the first one's visits, whatever its prior, and one at once. The other
    moves compete with the last line, which is the one that they would have to displace.
    """
    cdef const Node* children = children_of(descent.tree, &descent.tree.root)
    cdef Candidate* candidates = descent.candidates
    cdef const Node* child
    cdef uint8_t order[MAX_MOVES]
    cdef int rank, count = 0
    cdef double value = INFINITY, weights = 0
    rank_moves(descent.tree, descent.task, order)
    for rank in range(descent.task.lines):
        if not children[order[rank]].mate:
            order[count] = order[rank]
            value = min(value, candidates[order[count]].value)
            count += 1
            weights += 1.0 / count
    for rank in range(count):
        child = &children[order[rank]]
        rate(&candidates[order[rank]], value, explore / (weights * (rank + 1)),
             child.visits + child.in_flight)
        if not (child.visits or child.in_flight or child.drawn):
            candidates[order[rank]].score = INFINITY


cdef void cut_forced_visits(Tree* tree, const Task* task) noexcept nogil:
    """As in Wu, "Accelerating Self-Play Learning in Go", section 3.2."""
    cdef Node* root = &tree.root
    cdef Node* children = children_of(tree, root)
    cdef Node* child
    cdef uint8_t order[MAX_MOVES]
    cdef int rank, count = rank_moves(tree, task, order)
    cdef const Node* best = &children[order[0]]
    cdef double explore = exploration(&task.parameters, standing(tree, task).visits)
    cdef double score = best.value + explore * best.prior / (1 + best.visits)
    cdef double draws = 0, earned
    cdef int64_t visits = 0
    for rank in range(count):
        child = &children[order[rank]]
        if rank and child.value < score:
            earned = max(explore * child.prior / (score - child.value), 1)
            child.visits = <int64_t>min(<double>child.visits, earned)
        visits += child.visits
        draws += child.visits * child.draw
    if visits:
        root.visits, root.draw = 1 + visits, draws / visits


cdef int share_out(Descent* descent, Node* node, int depth, int visits,
                   uint16_t* shares) noexcept nogil:
    """Split `visits` by PUCT, and return how many children that involves."""
    cdef const Task* task = descent.task
    cdef Candidate* candidates = descent.candidates
    cdef const Record* record = record_of(descent.tree, node)
    cdef const Node* children = children_of(descent.tree, node) if node.opened else NULL
    cdef const Node* child
    cdef bint hurry = task.has_moves_left and fabs(node.value) > MOVES_LEFT_THRESHOLD
    cdef int index, share, count = node.opened, opened = node.opened
    cdef int upcoming = node.upcoming if opened else record.likeliest
    cdef int64_t total = 0
    cdef double tried_prior = 0, explore, untried, value, runner_up

    # The children's own count, since the node's includes branches that the ring has dropped.
    for index in range(opened):
        total += children[index].visits
        tried_prior += children[index].prior if children[index].visits else 0
    explore = exploration(&task.parameters, total)
    explore *= widening(task.parameters.surprise, node.value - node.own)
    untried = untried_value(&task.parameters, node, tried_prior)
    for index in range(opened):
        child = &children[index]
        value = child.value if child.visits or child.drawn else untried
        if hurry and child.visits:
            value += moves_left_utility(&task.parameters, node, child)
        if child.mate:
            value = -INFINITY if is_settled(task, child, depth + 1) else SLOW_MATE_WEIGHT * value
        if depth == 0 and task.excluded[index]:
            value = -INFINITY
        rate(&candidates[index], value, explore * child.prior, child.visits + child.in_flight)
        shares[index] = 0
    if depth == 0 and task.lines > 1:
        level_lines(descent, explore)

    while visits:
        # Of the unopened moves, only the likeliest can be best.
        if count == opened and count < record.count:
            if count > node.opened:
                upcoming = next_likeliest(record, upcoming)
            rate(&candidates[count], untried, explore * prior_of(descent.tree, record, upcoming), 0)
            shares[count] = 0
            count += 1
        index = best_candidate(candidates, count, &runner_up)
        if index < 0:
            break
        if index == opened:
            opened, share = opened + 1, 1
        else:
            share = visits_while_best(&candidates[index], runner_up, visits)
        shares[index] += share
        visits -= share
        candidates[index].load += share
        candidates[index].score = (
            candidates[index].value + candidates[index].bonus / candidates[index].load)
    return opened


cdef inline int scouting_due(const Task* task, const Node* node, int depth,
                             int visits) noexcept nogil:
    """A node is scouted when its visits reach a power of four, and most of all near the root.

    A kept root counts from nothing, as it had only a deeper node's share of the effort.
    """
    cdef int64_t before = node.visits + node.in_flight - (0 if depth else task.kept_visits)
    cdef int64_t reached = <int64_t>1 << (highest_square(before + visits | 1) & ~1)
    cdef double positions
    if reached <= before:
        return 0
    positions = reached * task.parameters.scout_effort / ((1 + depth) * (1 + depth))
    return <int>min(positions, MOST_SCOUTED) if positions >= LEAST_SCOUTED else 0


cdef inline int classify(Descent* descent, Node* node, int depth) noexcept nogil:
    if depth and is_settled(descent.task, node, depth):
        return SETTLED
    if depth and is_tabled(descent.task, node):
        return TABLED
    if node.record and depth >= descent.task.horizon:
        return CUT_OFF
    if not refresh(descent.tree, node):
        return COLLISION
    if node.record:
        return INNER
    return COLLISION if node.in_flight and not node.drawn else LEAF


cdef int visit_children(Descent* descent, Node* node, int step, int depth,
                        int visits) noexcept nogil:
    cdef uint16_t shares[MAX_MOVES]
    cdef int index, placed = 0, count = share_out(descent, node, depth, visits, shares)
    cdef Node* children
    cdef char* block
    cdef size_t line
    if not count or (count > node.opened and not open_children(descent.tree, node, count)):
        return 0
    children = children_of(descent.tree, node)
    for index in range(count):
        if shares[index] and children[index].record:
            prefetch(record_of(descent.tree, &children[index]))
            block = <char*>children_of(descent.tree, &children[index])
            for line in range((children[index].opened * sizeof(Node) + 63) // 64):
                prefetch(block + 64 * line)
    for index in range(count):
        if shares[index]:
            placed += visit(descent, &children[index], step, index, depth + 1, shares[index])
    return placed


cdef int visit(Descent* descent, Node* node, int parent, int child, int depth,
               int visits) noexcept nogil:
    cdef Gathering* gathering = descent.gathering
    cdef int index = gathering.size, leaves_left = gathering.leaves_left, playouts
    cdef Step* step = &gathering.steps[index]
    if index == gathering.capacity or not leaves_left:
        return 0
    gathering.size += 1
    memset(step, 0, sizeof(Step))
    step.parent, step.child, step.move, step.depth = parent, child, node.move, depth
    step.kind = classify(descent, node, depth)
    if step.kind == INNER:
        if node.verdict == UNASKED and node.visits >= descent.task.parameters.probe_visits:
            step.probe_pieces = descent.task.table_pieces
        visits = visit_children(descent, node, index, depth, visits)
        step.scouting = scouting_due(descent.task, node, depth, visits)
    else:
        # Where the result is known, every visit counts. An evaluation serves just one.
        playouts = 0 if step.kind == COLLISION else visits
        if step.kind == LEAF:
            gathering.leaves_left -= 1
            gathering.deepest = max(gathering.deepest, depth)
            playouts = visits if node.drawn else 1
        step.playouts = playouts
        gathering.playouts += playouts
        gathering.collisions += visits - playouts
    step.leads_to_leaf = gathering.leaves_left != leaves_left
    step.visits = visits
    node.in_flight += visits
    if not visits:
        gathering.size = index
    return visits


cdef int select_leaves(Tree* tree, const Task* task, Gathering* gathering,
                       int visits) noexcept nogil:
    cdef Descent descent
    descent.tree, descent.task, descent.gathering = tree, task, gathering
    visits = min(visits, MAX_IN_FLIGHT - tree.root.in_flight)
    return visit(&descent, &tree.root, -1, 0, 0, visits) if visits else 0
