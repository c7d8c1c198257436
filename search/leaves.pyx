from libc.math cimport copysignf, fabsf
from libc.stdlib cimport abs

from batchmate.board.bitboards cimport count_squares
from batchmate.board.mate cimport find_mate
from batchmate.board.mop_up cimport mop_up_score
from batchmate.board.movegen cimport legal_moves
from batchmate.board.position cimport MAX_MOVES, PAWN, Move, Position, occupied, play
from batchmate.board.prefetch cimport prefetch
from batchmate.board.syzygy.tablebase cimport LOSS, UNKNOWN, WIN
from batchmate.nn.encoding.batch cimport Evaluation
from batchmate.search.gathering cimport CYCLE, EVALUATED, KNOWN, LEAF, MATE, RULED, Step
from batchmate.search.graph cimport (
    DRAWN,
    TABLED,
    UNNAMED,
    Identity,
    Node,
    fill_node,
    find_node,
    from_parts,
    is_unnamed,
    node_size,
)
from batchmate.search.history cimport (
    DRAW_ON_EVERY_PATH,
    DRAW_ON_THIS_PATH,
    LATE_RULE50,
    RULE50_LIMIT,
    Draw,
    identify,
    is_late,
    judge_draw,
)
from batchmate.search.perpetual cimport find_perpetual
from batchmate.search.scout cimport explore, finding_for, take_tip
from batchmate.search.table cimport bucket_for
from batchmate.search.task cimport Parameters

# In positions. Fewer find only what the network sees, and more would hold the batch up too long.
cdef float LEAST_SCOUTED = 64, MOST_SCOUTED = 200_000
cdef float STILL_WON = 0.6, LEAST_MOP_UP = 0.75, MOP_UP_SLOPE = 8e-5
cdef float MOP_UP_TEMPERATURE = 3  # The priors know as little there as the value.
cdef int HIGHEST_MOP_UP_SCORE = 3000
cdef float LOSING = -0.15
cdef int LEAST_FOR_CHECKS = 16, MOST_FOR_CHECKS = 4096


cdef inline bint ends_here(Gathering* gathering, Step* step, const Move* moves, int count,
                           Tablebase tables) noexcept nogil:
    """Whether a leaf below the root has a result that needs no network."""
    cdef int index = gathering.root_index + step.depth, horizon = gathering.task.horizon, result
    cdef const Position* position = &gathering.line[index]
    cdef Draw draw = judge_draw(gathering.line, gathering.root_index, index)
    if not count and position.checkers:
        step.kind = MATE
    elif not count or draw == DRAW_ON_EVERY_PATH:
        step.kind, step.flag = RULED, DRAWN
    elif draw == DRAW_ON_THIS_PATH:
        step.kind, step.playouts = CYCLE, step.visits if step.was_tried else 1
    elif find_mate(position, moves, count) >= 0:
        step.kind, step.result = MATE, 1
    elif horizon and step.depth + 2 > horizon:
        step.kind, step.flag = RULED, DRAWN
    elif (tables is not None and not position.rule50 and not horizon
          and count_squares(occupied(position)) <= tables.most_pieces):
        # A table's result holds only with a fresh fifty-move count.
        result = tables.probe_wdl(position)
        if result != UNKNOWN:
            step.kind, step.flag, step.result = RULED, TABLED, (result == LOSS) - (result == WIN)
            gathering.table_hits += 1
    return step.kind != LEAF


cdef inline void note_ending(const Gathering* gathering, Step* step, int index) noexcept nogil:
    cdef const Parameters* parameters = &gathering.task.parameters
    cdef const Position* position = &gathering.line[index]
    cdef int score
    # Damping asks for a pawn move. Without pawns, it would only make short lines look better.
    if not position.by_type[PAWN]:
        score = mop_up_score(position) if parameters.mop_up else 0
        if score:
            step.mop_up = copysignf(
                LEAST_MOP_UP + min(abs(score), HIGHEST_MOP_UP_SCORE) * MOP_UP_SLOPE, score)
    elif is_late(gathering.line, gathering.root_index, index):
        step.damping = parameters.rule50_damping / (RULE50_LIMIT - LATE_RULE50) * (
            min(<int>position.rule50, <int>RULE50_LIMIT) - LATE_RULE50)


cdef void examine(Gathering* gathering, Step* step, Batch batch, Tablebase tables) noexcept nogil:
    cdef int index = gathering.root_index + step.depth, horizon = gathering.task.horizon, count
    cdef Node* draft = <Node*>(gathering.drafts + gathering.drafts_used)
    cdef Move moves[MAX_MOVES]
    cdef Identity identity = identify(batch, gathering.line, gathering.root_index, index,
                                      gathering.task.context, horizon and horizon - step.depth)
    prefetch(bucket_for(&gathering.graph.table, identity.key))
    count = legal_moves(&gathering.line[index], moves)
    step.playouts, step.rule50 = 1, gathering.line[index].rule50
    gathering.deepest = max(gathering.deepest, step.depth)
    # The root is always evaluated: the graph may have met it with another history.
    if step.depth:
        if ends_here(gathering, step, moves, count, tables):
            if step.kind == CYCLE:  # Selection then judges its later visits.
                step.link = find_node(&gathering.graph, identity)
            return
        step.link = find_node(&gathering.graph, identity)
        if step.link:
            step.kind = KNOWN
            return
    step.kind, step.draft = EVALUATED, draft
    note_ending(gathering, step, index)
    draft.key, draft.check, draft.count = identity.key, identity.check, count
    gathering.drafts_used += (node_size(count) + 7) & ~<size_t>7
    step.slot = batch.add(gathering.line, index + 1, moves, count)
    gathering.evaluated += 1


cdef void note_tip(Gathering* gathering, Step* step, const Position* position) noexcept nogil:
    cdef Move moves[MAX_MOVES]
    cdef int number
    cdef Move tip = take_tip(gathering.findings, position)
    if tip:
        for number in range(legal_moves(position, moves)):
            if moves[number] == tip:
                step.tip = number + 1


cdef inline void send_scout(Gathering* gathering, Step* step,
                            const Position* position) noexcept nogil:
    cdef float positions = (
        step.milestone * gathering.task.parameters.scout_effort / ((1 + step.depth) ** 2))
    if positions >= LEAST_SCOUTED and not position.checkers:
        explore(gathering.findings, position, <int>min(positions, MOST_SCOUTED))
        note_tip(gathering, step, position)  # The next search would overwrite it.


cdef inline void look_for_perpetual(Step* step, const Position* position) noexcept nogil:
    """The root gets far more, so that it finds again the draw that the last move counted on."""
    cdef int positions = min(step.milestone, 4 * MOST_FOR_CHECKS)
    positions = positions // (1 + step.depth) // 2 if step.depth else 8 * positions
    if positions >= LEAST_FOR_CHECKS:
        step.perpetual = 1 + find_perpetual(position, min(positions, MOST_FOR_CHECKS))


cdef void name_moves(const Position* position, Step* first, Step* end) noexcept nogil:
    cdef Move moves[MAX_MOVES]
    legal_moves(position, moves)
    while first < end:
        if is_unnamed(first.move):
            first.move = moves[first.move - UNNAMED]
        first += 1


cdef void examine_below(Gathering* gathering, Step* step, Batch batch,
                        Tablebase tables) noexcept nogil:
    cdef Position* position = &gathering.line[gathering.root_index + step.depth]
    cdef Step* child = &gathering.steps[step.first_child]
    cdef Step* end = child + step.children
    if step.kind == LEAF:
        examine(gathering, step, batch, tables)
        return
    prefetch(finding_for(gathering.findings, position))
    if step.milestone:
        send_scout(gathering, step, position)
    if step.milestone and from_parts(step.utility) < LOSING:
        look_for_perpetual(step, position)
    while child < end:
        if child.leads_to_leaf:
            if is_unnamed(child.move):
                name_moves(position, child, end)
            position[1] = position[0]
            play(position + 1, child.move)
            examine_below(gathering, child, batch, tables)
        child += 1
    if gathering.task.parameters.scout_effort and not step.tip:
        note_tip(gathering, step, position)


cdef void examine_leaves(Gathering* gathering, int first, Batch batch,
                         Tablebase tables) noexcept nogil:
    if gathering.steps[first].leads_to_leaf:
        examine_below(gathering, &gathering.steps[first], batch, tables)


cdef inline void correct(const Parameters* parameters, const Step* step,
                         Evaluation* evaluation) noexcept nogil:
    # Only the network sees that a piece is about to fall.
    if evaluation.q * step.mop_up > 0 and fabsf(evaluation.q) > STILL_WON:
        evaluation.q += parameters.mop_up * (step.mop_up - evaluation.q)
        evaluation.draw = min(evaluation.draw, 1 - fabsf(evaluation.q))
    evaluation.q -= step.damping * evaluation.q
    evaluation.draw += step.damping * (1 - evaluation.draw)


cdef bint read_leaves(Gathering* gathering, Batch batch) noexcept nogil:
    cdef const Parameters* parameters = &gathering.task.parameters
    cdef float logits[MAX_MOVES]
    cdef Evaluation evaluation
    cdef Step* step
    cdef int index
    for index in range(gathering.size):
        step = &gathering.steps[index]
        if step.kind == EVALUATED:
            if not batch.read(step.slot, &evaluation, logits):
                return False
            correct(parameters, step, &evaluation)
            fill_node(step.draft, &evaluation, logits,
                      MOP_UP_TEMPERATURE if step.mop_up else parameters.policy_temperature)
            gathering.task.has_moves_left = evaluation.moves_left >= 0
    return True
