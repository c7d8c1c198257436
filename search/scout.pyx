from libc.string cimport memset

from batchmate.board.bitboards cimport EVERY_SQUARE, RANK_1, RANK_8, Bitboard, forward
from batchmate.board.exchange cimport exchange_value
from batchmate.board.mate cimport CheckMap, map_checks, mates, may_check
from batchmate.board.movegen cimport legal_moves_to
from batchmate.board.position cimport (
    EN_PASSANT,
    KING,
    KNIGHT,
    MAX_MOVES,
    NO_MOVE,
    PAWN,
    PROMOTION,
    QUEEN,
    move_kind,
    move_origin,
    move_target,
    pass_turn,
    pieces,
    play,
    promoted_type,
)

cdef enum:
    PASS_REDUCTION = 3
    MAX_SCOUT_PLY = 32
    MAX_SCOUT_DEPTH = 16
    MOST_NEEDED = 9  # A queen's worth is reason enough to try a move.

cdef enum:  # The order of moves. Captures add their gain.
    QUIET_RANK = 2
    KILLER_RANK = 4
    CAPTURE_RANK = 8
    KNOWN_RANK = 1000

cdef struct Scout:
    Finding* findings
    Move killers[MAX_SCOUT_PLY]
    int positions_left

cdef int VALUES[7]
VALUES[:] = [1, 3, 3, 5, 9, 0, 0]


cdef inline int gain_of(const Position* position, Move move) noexcept nogil:
    cdef int target = move_target(move), enemy = position.mover ^ 1
    cdef int gain = VALUES[position.type_on[target]] * (position.by_color[enemy] >> target & 1)
    if move_kind(move) == PROMOTION:
        return gain + VALUES[promoted_type(move)] - VALUES[PAWN]
    return gain + (move_kind(move) == EN_PASSANT)


cdef inline bint can_afford_to_pass(Scout* scout, const Position* position, int need, int depth,
                                    int ply) noexcept nogil:
    cdef Position after
    # With only pawns, having to move is often what loses.
    if not position.by_color[position.mover] & ~(position.by_type[PAWN] | position.by_type[KING]):
        return False
    after = position[0]
    pass_turn(&after)
    return not reaches(scout, &after, 1 - need, depth - PASS_REDUCTION, ply + 1)


cdef inline Bitboard forcing_squares(const Position* position, const CheckMap* checks,
                                     int need) noexcept nogil:
    """Where a move might check, or gain `need` at once."""
    cdef int us = position.mover, victim
    cdef Bitboard squares = forward(pieces(position, us, PAWN), us) & (RANK_1 | RANK_8)
    if checks.uncovering & position.by_color[us]:
        return EVERY_SQUARE
    if squares:
        squares = RANK_1 | RANK_8
    for victim in range(KING):
        squares |= pieces(position, us ^ 1, victim) if VALUES[victim] >= need else 0
    return squares | checks.checks_from[KNIGHT] | checks.checks_from[QUEEN]


cdef inline int list_moves(const Position* position, int need, int depth, Move killer, Move known,
                           Move* moves, int* ranks) noexcept nogil:
    """Leaves out those that the opponent could answer by standing still. -1 means a mate in one."""
    cdef CheckMap checks
    cdef int index, gain, rank, mover, count, kept = 0
    cdef bint check, narrow = depth <= 1 and not position.checkers
    cdef Move move
    map_checks(position, &checks)
    count = legal_moves_to(
        position, forcing_squares(position, &checks, need) if narrow else EVERY_SQUARE, moves)
    for index in range(count):
        move = moves[index]
        gain, check = gain_of(position, move), may_check(position, &checks, move)
        if check and depth <= 0 and mates(position, move):
            return -1
        if narrow and not (gain >= need or (check and (depth == 1 or gain))):
            continue
        rank = KILLER_RANK if move == killer else QUIET_RANK + check
        if gain:
            mover = VALUES[position.type_on[move_origin(move)]]
            if gain >= mover or exchange_value(position, move) >= 0:
                rank = CAPTURE_RANK + 16 * gain - mover
            elif narrow and depth <= 0:
                continue
        moves[kept], ranks[kept] = move, KNOWN_RANK if move == known else rank
        kept += 1
    return kept


cdef inline Move reaching_move(Scout* scout, const Position* position, Move* moves, int* ranks,
                               int count, int need, int depth, int ply) noexcept nogil:
    cdef Position after
    cdef int index, best, gain
    cdef Move move
    cdef bint sorting = True
    while count and scout.positions_left > 0:
        best = count - 1
        if sorting:
            for index in range(count):
                best = index if ranks[index] > ranks[best] else best
            sorting = ranks[best] > QUIET_RANK
        move, count = moves[best], count - 1
        moves[best], ranks[best] = moves[count], ranks[count]
        after, gain = position[0], gain_of(position, move)
        play(&after, move)
        # Answering a check takes no depth.
        if not reaches(scout, &after, 1 - need + gain, depth - (not position.checkers), ply + 1):
            if not gain:
                scout.killers[ply] = move
            return move
    return NO_MOVE


cdef bint reaches(Scout* scout, const Position* position, int need, int depth,
                  int ply) noexcept nogil:
    """Whether the mover can gain `need`, or mate. If that is not above 0, it is defending."""
    cdef Move moves[MAX_MOVES]
    cdef int ranks[MAX_MOVES]
    cdef Move move, known = NO_MOVE
    cdef Finding* finding = finding_for(scout.findings, position)
    cdef bint may_stand = need <= 0 and not position.checkers
    cdef int count
    if ply == MAX_SCOUT_PLY or (may_stand and depth <= 0):
        return need <= 0
    if depth > 0 and finding.check == position.key >> 32:
        known = finding.move
        if finding.state >> 2 >= depth:
            if finding.state & 3 == FAILED:
                if need >= finding.need:
                    return False
            elif need <= finding.need:
                return True
    if may_stand and can_afford_to_pass(scout, position, need, depth, ply):
        return True
    scout.positions_left -= 1
    count = list_moves(position, need, 2 if may_stand else depth, scout.killers[ply], known, moves,
                       ranks)
    if count <= 0:
        return count < 0 or may_stand  # Stalemate suits a defender.
    move = reaching_move(scout, position, moves, ranks, count, need, depth, ply)
    if depth > 0 and scout.positions_left > 0:
        finding[0] = Finding(position.key >> 32, move if move else known, max(-127, min(need, 127)),
                             depth << 2 | (REACHED if move else FAILED))
    return move != NO_MOVE


cdef void explore(Finding* findings, const Position* position, int positions) noexcept nogil:
    cdef Finding* finding = finding_for(findings, position)
    cdef Finding best = Finding(0, 0, 0, 0)
    cdef int depth = 1, need = 1
    cdef Scout scout
    memset(&scout, 0, sizeof(Scout))
    scout.findings, scout.positions_left = findings, positions
    # What captures alone can win, the network sees for itself.
    while need <= MOST_NEEDED and reaches(&scout, position, need, 0, 0):
        need += 1
    while need <= MOST_NEEDED and depth <= MAX_SCOUT_DEPTH and scout.positions_left > 0:
        if reaches(&scout, position, need, depth, 0) and scout.positions_left > 0:
            best, need = finding[0], need + 1
        else:
            depth += 1
    # Failing to gain yet more has overwritten it.
    if best.state:
        finding[0] = best
