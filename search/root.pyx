from libc.math cimport powf
from libc.stdlib cimport abs
from libc.string cimport memset

from batchmate.board.movegen cimport legal_moves
from batchmate.board.position cimport MAX_MOVES, play
from batchmate.search.leaves cimport is_drawn
from batchmate.search.tree cimport (
    MAX_DEPTH,
    Record,
    best_child,
    children_of,
    is_better,
    next_likeliest,
    open_children,
    prior_of,
    record_of,
    refresh,
)


cdef void name_root_moves(Tree* tree, const Task* task, const Position* position) noexcept nogil:
    cdef Node* children = children_of(tree, &tree.root)
    cdef const Record* record = record_of(tree, &tree.root)
    cdef Move moves[MAX_MOVES]
    cdef bint tipped[MAX_MOVES]
    cdef int index, number = record.likeliest
    cdef float total = 0, temperature = task.parameters.root_temperature
    for index in range(legal_moves(position, moves)):
        tipped[index] = children[index].prior == task.parameters.scout_prior
        children[index].move = moves[number]
        children[index].prior = powf(prior_of(tree, record, number), 1 / temperature)
        total += children[index].prior
        number = next_likeliest(record, number)
    for index in range(record.count):
        children[index].prior /= total
        children[index].prior += task.noise_share * (task.noise[index] - children[index].prior)
        if tipped[index]:
            children[index].prior = max(children[index].prior, task.parameters.scout_prior)


cdef void judge_move(Node* child, Position* line, int root_index) noexcept nogil:
    cdef Position* after = &line[root_index + 1]
    cdef Move replies[MAX_MOVES]
    cdef bint can_reply
    after[0] = line[root_index]
    play(after, child.move)
    can_reply = legal_moves(after, replies) > 0
    if not can_reply and after.checkers:
        child.mate, child.value = 1, 1
    elif not can_reply or is_drawn(line, root_index, root_index + 1):
        child.drawn, child.value, child.draw = True, 0, 1
    elif child.drawn:
        child.drawn = child.visits = 0


cdef bint open_root(Tree* tree, Task* task, Position* line, int root_index, const Move* allowed,
                    int allowed_count) noexcept nogil:
    cdef Node* root = &tree.root
    cdef Node* children
    cdef int index, other
    if not (refresh(tree, root) and root.record
            and open_children(tree, root, record_of(tree, root).count)):
        memset(root, 0, sizeof(Node))
        return False
    name_root_moves(tree, task, &line[root_index])
    children = children_of(tree, root)
    for index in range(root.opened):
        judge_move(&children[index], line, root_index)
        task.excluded[index] = True
        for other in range(allowed_count):
            task.excluded[index] &= allowed[other] != children[index].move
    return True


cdef inline bint scores_higher(const Node* one, const Node* other, int64_t enough) noexcept nogil:
    """A value counts once it rests on `enough` visits. Proofs are in their places already."""
    if one.mate or other.mate or not (one.visits >= enough or one.drawn):
        return False
    return one.value > other.value or not (other.visits >= enough or other.drawn)


cdef int rank_moves(const Tree* tree, const Task* task, uint8_t* order) noexcept nogil:
    cdef const Node* children = children_of(tree, &tree.root)
    cdef const Node* last
    cdef int64_t enough, visits = 0
    cdef int index, rank, place, count = 0
    for index in range(tree.root.opened):
        if not task.excluded[index]:
            place = count
            while place and is_better(&children[index], &children[order[place - 1]]):
                order[place] = order[place - 1]
                place -= 1
            order[place] = index
            count += 1
            visits += children[index].visits
    if task.lines == 1 or not visits:
        return count
    last = &children[order[task.lines - 1]]
    enough = 1 if last.mate else max(last.visits // 2, 1)
    for rank in range(1, count):
        index, place = order[rank], rank
        while place and scores_higher(&children[index], &children[order[place - 1]], enough):
            order[place] = order[place - 1]
            place -= 1
        order[place] = index
    return count


cdef int untried_lines(const Tree* tree, const Task* task) noexcept nogil:
    cdef const Node* child
    cdef uint8_t order[MAX_MOVES]
    cdef int rank, count = 0
    rank_moves(tree, task, order)
    for rank in range(task.lines):
        child = &children_of(tree, &tree.root)[order[rank]]
        count += not (child.visits or child.mate or child.drawn)
    return count


cdef Standing standing(const Tree* tree, const Task* task) noexcept nogil:
    cdef const Node* children = children_of(tree, &tree.root)
    cdef const Node* best = NULL
    cdef const Node* child
    cdef Standing result
    cdef int index
    memset(&result, 0, sizeof(Standing))
    for index in range(tree.root.opened):
        child = &children[index]
        if not task.excluded[index]:
            result.open_moves += not child.mate and not child.drawn
            result.wins += child.mate > 0
            result.visits += child.visits
            if best == NULL or is_better(child, best):
                best = child
    result.quickest_mate, result.lead = max(best.mate, 0), best.visits
    for index in range(tree.root.opened):
        child = &children[index]
        if not task.excluded[index] and child != best and not child.mate:
            result.lead = min(result.lead, best.visits - child.visits)
            result.doubtful |= 10 * child.visits > best.visits and child.value > best.value
    return result


cdef int principal_variation(const Tree* tree, const Node* node, Move* moves) noexcept nogil:
    cdef const Node* reply
    cdef int length = 0
    while length < MAX_DEPTH:
        moves[length] = node.move
        length += 1
        reply = best_child(tree, node)
        if reply == NULL or not (reply.visits or reply.mate):
            break
        # A proof outlives its line if the ring drops that, and what grows back is no part of it.
        if node.mate and abs(reply.mate) != abs(node.mate) - 1:
            break
        node = reply
    return length
