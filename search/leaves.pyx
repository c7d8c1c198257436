from libc.stdint cimport uint64_t

from batchmate.board.bitboards cimport count_squares
from batchmate.board.mate cimport find_mate
from batchmate.board.movegen cimport legal_moves
from batchmate.board.position cimport MAX_MOVES, Move, is_dead, occupied, play
from batchmate.board.prefetch cimport prefetch
from batchmate.nn.encoding.batch cimport Evaluation
from batchmate.search.gathering cimport (
    CACHED,
    DRAWN,
    EVALUATED,
    INNER,
    LEAF,
    MATED,
    MAX_PROBES,
    WINNING,
    Step,
)
from batchmate.search.scout cimport explore, take_tip
from batchmate.search.tree cimport (
    NO_TABLE,
    UNNAMED,
    Record,
    cache_entry,
    fill_record,
    find_record,
    is_unnamed,
    record_size,
)


cdef bint is_drawn(const Position* line, int root_index, int index) noexcept nogil:
    cdef const Position* position = &line[index]
    cdef int earlier, repeats = 0
    # If the game has gone past a hundred plies, nobody is claiming the draw.
    if (position.rule50 >= 100 and line[root_index].rule50 < 100) or is_dead(position):
        return True
    for earlier in range(index - 4, max(index - <int>position.rule50, 0) - 1, -2):
        if line[earlier].key == position.key:
            # A cycle that the search chose can be gone round again. One from the game need not be.
            repeats += 2 if earlier > root_index else 1
    return repeats >= 2


cdef void fill_winning_record(const Tree* tree, Record* record, int mate) noexcept nogil:
    """The next visit follows the prior to the mate, and so proves it."""
    cdef Evaluation evaluation = Evaluation(q=1, draw=0, moves_left=1)
    cdef float logits[MAX_MOVES]
    cdef int index
    for index in range(record.count):
        logits[index] = 0 if index == mate else -8
    fill_record(tree, record, &evaluation, logits, 1)


cdef inline void examine(const Tree* tree, const Parameters* parameters, Gathering* gathering,
                         Step* step, Batch batch) noexcept nogil:
    cdef int index = gathering.root_index + step.depth, count, mate
    cdef const Position* position = &gathering.line[index]
    cdef Record* draft = <Record*>(gathering.drafts + gathering.drafts_used)
    cdef Move moves[MAX_MOVES]
    cdef uint64_t key = batch.cache_key(gathering.line, index + 1)
    prefetch(cache_entry(tree, key))
    count = legal_moves(position, moves)
    if not count:
        step.kind = MATED if position.checkers else DRAWN
        return
    if step.depth and is_drawn(gathering.line, gathering.root_index, index):
        step.kind = DRAWN
        return
    step.playouts = 1
    step.damping = 1 - parameters.rule50_damping * min(position.rule50, 100) / <float>100
    # The root is always evaluated: the cache may have seen it with another history.
    step.cached = find_record(tree, &gathering.ring, key, count) if step.depth else 0
    if step.cached:
        step.kind = CACHED
        return
    step.draft, draft.key, draft.count = draft, key, count
    gathering.drafts_used += (record_size(count) + 7) & ~<size_t>7
    mate = find_mate(position, moves, count) if step.depth else -1
    if mate >= 0:
        step.kind, step.damping = WINNING, 1
        fill_winning_record(tree, draft, mate)
        return
    step.kind = EVALUATED
    step.slot = batch.add(gathering.line, index + 1, moves, count)
    gathering.evaluated += 1


cdef inline void list_probe(Gathering* gathering, Step* step,
                            const Position* position) noexcept nogil:
    """A table's result holds only with a fresh fifty-move count, and no right to castle."""
    cdef int pieces = count_squares(occupied(position))
    if position.rule50 or position.castling or pieces > step.probe_pieces:
        step.verdict = NO_TABLE
    elif gathering.probe_count < MAX_PROBES:
        gathering.probes[gathering.probe_count].position = position[0]
        gathering.probes[gathering.probe_count].step = step
        gathering.probe_count += 1


cdef inline void consult_scout(Gathering* gathering, Step* step,
                               const Position* position) noexcept nogil:
    cdef Move moves[MAX_MOVES]
    cdef int number
    if step.scouting and not position.checkers:
        explore(gathering.findings, position, step.scouting)
    cdef Move tip = take_tip(gathering.findings, position)
    if tip:
        for number in range(legal_moves(position, moves)):
            if moves[number] == tip:
                step.tip = number + 1
                gathering.tips += 1


cdef void examine_leaves(const Tree* tree, const Parameters* parameters, Gathering* gathering,
                         int first, Batch batch) noexcept nogil:
    cdef Position* path = &gathering.line[gathering.root_index]
    cdef Step* step
    cdef Move moves[MAX_MOVES]
    cdef int index, listed_for = -1
    for index in range(first, gathering.size):
        step = &gathering.steps[index]
        if step.leads_to_leaf and step.depth:
            if is_unnamed(step.move):
                if listed_for != step.parent:
                    listed_for = step.parent
                    legal_moves(&path[step.depth - 1], moves)
                step.move = moves[step.move - UNNAMED]
            path[step.depth] = path[step.depth - 1]
            play(&path[step.depth], step.move)
            if step.probe_pieces:
                list_probe(gathering, step, &path[step.depth])
        if step.kind == INNER and step.leads_to_leaf and parameters.scout_effort:
            consult_scout(gathering, step, &path[step.depth])
        elif step.kind == LEAF:
            examine(tree, parameters, gathering, step, batch)


cdef bint read_leaves(const Tree* tree, const Parameters* parameters, Gathering* gathering,
                      Batch batch, bint* has_moves_left) noexcept nogil:
    cdef float logits[MAX_MOVES]
    cdef Evaluation evaluation
    cdef Step* step
    cdef int index
    for index in range(gathering.size):
        step = &gathering.steps[index]
        if step.kind == EVALUATED:
            if not batch.read(step.slot, &evaluation, logits):
                return False
            fill_record(tree, step.draft, &evaluation, logits, parameters.policy_temperature)
            has_moves_left[0] = evaluation.moves_left >= 0
    return True
