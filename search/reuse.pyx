from libc.string cimport memset

from batchmate.board.position cimport Move
from batchmate.search.backup cimport reassess
from batchmate.search.leaves cimport is_drawn
from batchmate.search.ring cimport age, is_alive
from batchmate.search.selection cimport cut_forced_visits
from batchmate.search.tree cimport children_of, drop_children


cdef inline void erase(Node* node) noexcept nogil:
    """Leaves a move that has never been tried."""
    cdef Move move = node.move
    cdef float prior = node.prior
    memset(node, 0, sizeof(Node))
    node.move, node.prior = move, prior


cdef inline bint has_children(const Tree* tree, const Node* node) noexcept nogil:
    return is_alive(&tree.ring, node.record) and is_alive(&tree.ring, node.children)


cdef Node* find_child(const Tree* tree, Move move) noexcept nogil:
    cdef int index
    if has_children(tree, &tree.root):
        for index in range(tree.root.opened):
            if children_of(tree, &tree.root)[index].move == move:
                return &children_of(tree, &tree.root)[index]
    return NULL


cdef void start_afresh(Tree* tree, Reuse* reuse, int ply) noexcept nogil:
    erase(&tree.root)
    erase(&reuse.orphan)
    reuse.oldest = reuse.ply = ply
    reuse.narrowed = False


cdef void drop_lost_ancestors(const Tree* tree, Reuse* reuse) noexcept nogil:
    while reuse.oldest < reuse.ply and (
            age(&tree.ring, reuse.ancestors[reuse.oldest % MAX_ANCESTORS].left_at)
            > tree.ring.capacity):
        reuse.oldest += 1


cdef void graft(Node* child, const Node* searched) noexcept nogil:
    """Gives `child` what was found while it was the root, but none of the visits made there."""
    cdef Node before = child[0]
    if not searched.record:
        drop_children(child)  # They may have been moved since.
        return
    child[0] = searched[0]
    child.move, child.prior = before.move, before.prior
    child.visits = 0 if before.drawn else before.visits
    if before.mate and not child.mate:
        child.mate, child.value, child.draw = before.mate, before.value, before.draw


cdef void enter_root(Tree* tree, const Task* task, Reuse* reuse) noexcept nogil:
    cdef Node* root = &tree.root
    cdef Node* children = children_of(tree, root)
    cdef bint narrow = False
    cdef int index
    if reuse.orphan.record:
        graft(find_child(tree, reuse.orphan.move), &reuse.orphan)
        erase(&reuse.orphan)
    for index in range(root.opened):
        narrow |= task.excluded[index]
    if narrow and not reuse.narrowed:
        # Among all the moves, the few visits that two poor ones got went by prior, not by value.
        reuse.narrowed, reuse.whole_root = True, root[0]
        root.value, root.visits = root.own, 1
        for index in range(root.opened):
            reuse.whole_visits[index], children[index].visits = children[index].visits, 0


cdef void leave_root(Tree* tree, const Task* task, Reuse* reuse) noexcept nogil:
    cdef Node* root = &tree.root
    cdef int index
    if reuse.narrowed:
        reuse.narrowed = False
        root.value, root.visits = reuse.whole_root.value, reuse.whole_root.visits
        root.draw, root.moves_left = reuse.whole_root.draw, reuse.whole_root.moves_left
        for index in range(root.opened):
            children_of(tree, root)[index].visits = reuse.whole_visits[index]
    elif task.lines > 1:
        cut_forced_visits(tree, task)
    reassess(tree, &task.parameters, root)


cdef void keep_only_proofs(Tree* tree) noexcept nogil:
    """Below a proof, a quicker mate may have been sought, with slower lines counted as draws."""
    cdef int index
    if tree.root.mate and has_children(tree, &tree.root):
        for index in range(tree.root.opened):
            if not children_of(tree, &tree.root)[index].mate:
                erase(&children_of(tree, &tree.root)[index])


cdef void step_forward(Tree* tree, Reuse* reuse, Move move) noexcept nogil:
    cdef Ancestor* ancestor = &reuse.ancestors[reuse.ply % MAX_ANCESTORS]
    cdef const Node* child = find_child(tree, move)
    keep_only_proofs(tree)
    ancestor.node, ancestor.left_at = tree.root, tree.ring.head
    if not has_children(tree, &tree.root):
        erase(&ancestor.node)
    reuse.ply += 1
    reuse.oldest = max(reuse.oldest, reuse.ply - MAX_ANCESTORS)
    if child:
        tree.root = child[0]
    else:
        erase(&tree.root)


cdef void step_back(Tree* tree, const Task* task, Reuse* reuse, const Position* line,
                    int fork) noexcept nogil:
    cdef Node searched = tree.root
    cdef Node* child
    # A game may go on from a position that a search before it would count as a draw.
    cdef bint drawn = is_drawn(line, fork, reuse.ply)
    searched.move = line[reuse.ply].last_move
    reuse.ply -= 1
    if reuse.ply >= reuse.oldest:
        tree.root = reuse.ancestors[reuse.ply % MAX_ANCESTORS].node
    else:
        reuse.oldest = reuse.ply
        erase(&tree.root)
    child = find_child(tree, searched.move)
    if child == NULL:
        if reuse.ply == fork and not drawn:
            reuse.orphan = searched
        return
    if not drawn:
        graft(child, &searched)
    elif not child.drawn:
        erase(child)
    reassess(tree, &task.parameters, &tree.root)


cdef void move_root(Tree* tree, const Task* task, Reuse* reuse, const Position* old, int fork,
                    const Position* new, int ply) noexcept nogil:
    erase(&reuse.orphan)
    while reuse.ply > fork:
        step_back(tree, task, reuse, old, fork)
    while reuse.ply < ply:
        erase(&reuse.orphan)
        step_forward(tree, reuse, new[reuse.ply + 1].last_move)
    keep_only_proofs(tree)
    tree.root.mate = 0  # The root's children speak for it.
