from batchmate.board.bitboards cimport RANK_1, RANK_8, Bitboard, count_squares, forward
from batchmate.board.exchange cimport exchange_value
from batchmate.board.game cimport Game
from batchmate.board.mate cimport CheckMap, find_mate, map_checks, may_check
from batchmate.board.movegen cimport is_legal, legal_moves, legal_moves_to
from batchmate.board.notation cimport move_text
from batchmate.board.position cimport (
    PAWN,
    PROMOTION,
    QUEEN,
    is_capture,
    is_dead,
    move_kind,
    move_target,
    occupied,
    pieces,
    play,
    promoted_type,
)
from batchmate.training.generate.nnue.endings cimport UNKNOWN, known_score, temper
from batchmate.training.generate.nnue.network cimport MAX_PLY, Accumulators

cdef enum:
    FEW_PIECES = 8  # With no more, stalemates and known endings upset any guess at a quiet move.
    QUIET_PLIES = 8  # of captures; a board full of queens would go on for hours
    # The pruning below saves two fifths of the evaluations, at no cost that a deep search can show.
    FREE_TRADE_PLIES = 1  # After so many, an even trade must be a recapture,
    FREE_GAIN_PLIES = 3   # and after so many, any capture must.
    MATING_PLIES = 2
    SURE_MARGIN = 40      # A capture that wins enough by static exchange is taken on trust,
    HOPEFUL_MARGIN = 100  # and one that falls far short is not tried.
    QUIET_MARGIN = 30     # The network's score already counts on the best quiet move.


cdef inline bint changes_material(const Position* position, Move move) noexcept nogil:
    if move_kind(move) == PROMOTION:
        return promoted_type(move) == QUEEN
    return is_capture(position, move)


cdef int sort_moves(const Position* position, Move* moves, int* gains, int count, Move killer,
                    bint gains_only) noexcept nogil:
    """Gains first, and losses last or left out. Returns how many moves are kept."""
    cdef int index, place, gain, kept = 0
    cdef Move move
    for index in range(count):
        move = moves[index]
        if changes_material(position, move):
            gain = exchange_value(position, move)
        else:
            gain = -1 if move == killer else -2
        if gain < 0 and gains_only:
            continue
        place = kept
        while place and gains[place - 1] < gain:
            moves[place], gains[place] = moves[place - 1], gains[place - 1]
            place -= 1
        moves[place], gains[place] = move, gain
        kept += 1
    return kept


cdef inline int stand_pat(Nnue network, const Position* position, int ply,
                          Accumulators* near) noexcept nogil:
    cdef int score = known_score(position)
    if score == UNKNOWN:
        score = network.evaluate(position, ply, near) * 100 // network.units_per_pawn
        score = temper(position, max(-HIGHEST_EVALUATION, min(score, HIGHEST_EVALUATION)))
    return score


cdef inline bint risks_stalemate(const Position* position) noexcept nogil:
    return count_squares(position.by_color[position.mover] & ~position.by_type[PAWN]) <= 2


cdef inline int sure_gain(int exchange) noexcept nogil:
    return max(exchange * 4 // 5 - SURE_MARGIN, 0)


cdef int quiesce(Nnue network, const Position* position, Accumulators near, int depth, int ply,
                 int alpha, int beta, Move* killers) noexcept nogil:
    """The mover, who is not in check, may stand pat, capture or give mate."""
    cdef Move moves[MAX_MOVES]
    cdef int gains[MAX_MOVES]
    cdef Position after
    cdef Bitboard wanted = position.by_color[position.mover ^ 1]
    cdef int index, count, standing, best
    if risks_stalemate(position) and not legal_moves(position, moves):
        return 0
    best = standing = stand_pat(network, position, ply, &near)
    if best >= beta or depth <= -QUIET_PLIES:
        return best
    wanted |= forward(pieces(position, position.mover, PAWN), position.mover) & (RANK_1 | RANK_8)
    count = sort_moves(position, moves, gains, legal_moves_to(position, wanted, moves), 0, True)
    if count and standing + sure_gain(gains[0]) >= beta:
        killers[ply] = moves[0]
        return standing + sure_gain(gains[0])
    for index in range(count):
        if standing + gains[index] * 3 // 2 + HOPEFUL_MARGIN <= max(alpha, best):
            break
        if (depth <= -(FREE_GAIN_PLIES if gains[index] else FREE_TRADE_PLIES)
                and move_target(moves[index]) != move_target(position.last_move)):
            continue
        after = position[0]
        play(&after, moves[index])
        best = max(best, -value_of(network, &after, near, depth - 1, ply + 1, -beta,
                                   -max(alpha, best), killers))
        if best >= beta:
            killers[ply] = moves[index]
            return best
    if depth > -MATING_PLIES and find_mate(position, moves, legal_moves(position, moves)) >= 0:
        return MATE - ply - 1
    return best


cdef int value_of(Nnue network, const Position* position, Accumulators near, int depth, int ply,
                  int alpha, int beta, Move* killers) noexcept nogil:
    cdef Move moves[MAX_MOVES]
    cdef int gains[MAX_MOVES]
    cdef Position after
    cdef int index, count, best = ply - MATE
    if is_dead(position):
        return 0
    if depth <= 0 and not position.checkers:
        return quiesce(network, position, near, depth, ply, alpha, beta, killers)
    count = legal_moves(position, moves)
    if not count:
        return best if position.checkers else 0
    if depth <= -QUIET_PLIES:
        return stand_pat(network, position, ply, &near)
    if depth > 0 and find_mate(position, moves, count) >= 0:
        return MATE - ply - 1
    for index in range(sort_moves(position, moves, gains, count, killers[ply], False)):
        after = position[0]
        play(&after, moves[index])
        best = max(best, -value_of(network, &after, near, depth - 1, ply + 1, -beta,
                                   -max(alpha, best), killers))
        if best >= beta:
            killers[ply] = moves[index]
            break
    return best


cdef int put_gifts_last(const Position* position, Move* moves, int count) noexcept nogil:
    """Those give a piece away without forcing anything, which one ply cannot justify. Returns how
    many other moves there are."""
    cdef int index, kept = 0
    cdef CheckMap checks
    map_checks(position, &checks)
    for index in range(count):
        if (is_capture(position, moves[index]) or may_check(position, &checks, moves[index])
                or exchange_value(position, moves[index]) >= -100):
            moves[kept], moves[index] = moves[index], moves[kept]
            kept += 1
    return kept


cdef inline int ceiling(const Position* position, const Position* after, int standing,
                        Move threat) noexcept nogil:
    """About the most that a move can be worth, found without the network. `threat` is a capture
    that has refuted another move."""
    if after.checkers or position.checkers or changes_material(position, after.last_move):
        return MATE
    if threat and is_capture(after, threat) and is_legal(after, threat):
        standing -= sure_gain(exchange_value(after, threat))
    return standing + QUIET_MARGIN


cdef bint stood_before(const Position* line, int length, const Position* after) noexcept nogil:
    cdef int index
    for index in range(length - 2, max(length - <int>after.rule50, 0) - 1, -2):
        if line[index].key == after.key:
            return True
    return False


cdef void score_moves(Nnue network, const Position* line, int length, int depth, int margin,
                      ScoredMoves* scored) noexcept nogil:
    cdef const Position* position = &line[length - 1]
    cdef Move killers[MAX_PLY]
    cdef int gains[MAX_MOVES]
    cdef Accumulators near
    cdef Position after
    cdef int index, reach, value, best, standing, sound = scored.count
    cdef bint may_guess = (depth == 1 and count_squares(occupied(position)) > FEW_PIECES
                           and known_score(position) == UNKNOWN)
    for index in range(MAX_PLY):
        killers[index] = 0
    standing = network.evaluate(position, 0, &near) * 100 // network.units_per_pawn
    sort_moves(position, scored.moves, gains, scored.count, 0, False)
    if depth == 1 and not position.checkers:
        sound = put_gifts_last(position, scored.moves, scored.count)
    for reach in range(depth):
        best = -MATE
        for index in range(scored.count):
            if index >= sound and best > -HIGHEST_EVALUATION:
                scored.scores[index] = -MATE
                continue
            after = position[0]
            play(&after, scored.moves[index])
            if may_guess:
                scored.scores[index] = ceiling(position, &after, standing, killers[1])
                if scored.scores[index] < best - margin:
                    continue
            if index + 1 < sound:
                network.expect(position, scored.moves[index + 1])
            value = -value_of(network, &after, near, reach, 1, -MATE,
                              (margin + 1 if reach == depth - 1 else 0) - best, killers)
            # The side that leads must make progress. The other is not told that it could draw,
            # since a network that sees no history could not learn that.
            if value > 0 and stood_before(line, length, &after):
                value = 0
            scored.scores[index] = value
            if value > best:
                best = value
                scored.moves[0], scored.moves[index] = scored.moves[index], scored.moves[0]
                scored.scores[0], scored.scores[index] = value, scored.scores[0]


def look_ahead(Nnue network not None, Game game not None, int depth, moves=None, int margin=0):
    """Return the best of `moves`, by default of all, and then any within `margin`, with scores."""
    cdef ScoredMoves scored
    scored.count = legal_moves(game.current(), scored.moves) if moves is None else 0
    for move in dict.fromkeys(moves or ()):
        scored.moves[scored.count] = game.parse(move)
        scored.count += 1
    if not scored.count or not 0 < depth < MAX_PLY - QUIET_PLIES:
        raise ValueError("there must be a move to look at, and a small depth")
    score_moves(network, game.line, game.length, depth, margin, &scored)
    return [(move_text(scored.moves[index], game.chess960), scored.scores[index])
            for index in range(scored.count) if scored.scores[index] >= scored.scores[0] - margin]
