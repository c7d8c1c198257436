"""A label's move and score: every move to a small depth, then captures until all is quiet."""

from libc.stdlib cimport abs

from batchmate.board.exchange cimport exchange_value
from batchmate.board.game cimport Game
from batchmate.board.mate cimport find_mate
from batchmate.board.movegen cimport legal_moves
from batchmate.board.notation cimport move_text
from batchmate.board.position cimport (
    MAX_MOVES,
    PROMOTION,
    QUEEN,
    Move,
    Position,
    is_capture,
    is_dead,
    move_kind,
    play,
    promoted_type,
)
from batchmate.training.generate.nnue.network cimport Nnue

cdef enum:
    MATE = 32000  # less the plies to it, as in a binpack
    HIGHEST_EVALUATION = 30000
    MAX_PLY = 32
    QUIET_PLIES = 8  # of captures; a board full of queens would go on for hours
    # Stockfish 15.1 prints 361 units as a pawn, after stretching the network's by about a sixth.
    UNITS_PER_PAWN = 310


cdef inline bint changes_material(const Position* position, Move move) noexcept nogil:
    if move_kind(move) == PROMOTION:
        return promoted_type(move) == QUEEN
    return is_capture(position, move)


cdef int sort_moves(const Position* position, Move* moves, int count, Move killer,
                    bint gains_only) noexcept nogil:
    """Gains first, and losses last or left out. Returns how many moves are kept."""
    cdef int ranks[MAX_MOVES]
    cdef int index, place, rank, kept = 0
    cdef Move move
    for index in range(count):
        move, rank = moves[index], 0
        if changes_material(position, move):
            rank = exchange_value(position, move) + 2
        elif move == killer and not gains_only:
            rank = 1
        if rank <= 0 and gains_only:
            continue
        place = kept
        while place and ranks[place - 1] < rank:
            moves[place], ranks[place] = moves[place - 1], ranks[place - 1]
            place -= 1
        moves[place], ranks[place] = move, rank
        kept += 1
    return kept


cdef int value_of(Nnue network, const Position* position, int depth, int ply, int alpha, int beta,
                  Move* killers) noexcept nogil:
    cdef Move moves[MAX_MOVES]
    cdef Position after
    cdef int index, count, best = ply - MATE
    cdef bint may_stand = depth <= -QUIET_PLIES or (depth <= 0 and not position.checkers)
    if is_dead(position):
        return 0
    count = legal_moves(position, moves)
    if not count:
        return best if position.checkers else 0
    if may_stand:
        best = max(-HIGHEST_EVALUATION, min(network.evaluate(position), HIGHEST_EVALUATION))
        if best >= beta or depth <= -QUIET_PLIES:
            return best
    if find_mate(position, moves, count) >= 0:
        return MATE - ply - 1
    for index in range(sort_moves(position, moves, count, killers[ply], may_stand)):
        after = position[0]
        play(&after, moves[index])
        best = max(best, -value_of(network, &after, depth - 1, ply + 1, -beta, -max(alpha, best),
                                   killers))
        if best >= beta:
            killers[ply] = moves[index]
            break
    return best


cdef inline bint is_idle_gift(const Position* position, const Position* after) noexcept nogil:
    """A move that gives a piece away without forcing anything, which one ply cannot justify."""
    return (not (position.checkers or after.checkers or is_capture(position, after.last_move))
            and exchange_value(position, after.last_move) < -100)


cdef bint stood_before(Game game, const Position* position) noexcept:
    cdef int index
    for index in range(max(game.length - <int>position.rule50, 0), game.length):
        if game.line[index].key == position.key:
            return True
    return False


def look_ahead(Nnue network not None, Game game not None, int depth, moves=None):
    """Return the best of `moves`, by default of all, and its score as a binpack has it."""
    cdef const Position* position = game.current()
    cdef Move candidates[MAX_MOVES]
    cdef Move killers[MAX_PLY]
    cdef Position after
    cdef int index, reach, value, best = 0, count = 0
    if moves is None:
        count = legal_moves(position, candidates)
    for move in dict.fromkeys(moves or ()):
        candidates[count] = game.parse(move)
        count += 1
    if not count or not 0 < depth < MAX_PLY - QUIET_PLIES:
        raise ValueError("there must be a move to look at, and a small depth")
    for index in range(MAX_PLY):
        killers[index] = 0
    sort_moves(position, candidates, count, 0, False)
    for reach in range(depth):
        best = -MATE
        for index in range(count):
            after = position[0]
            play(&after, candidates[index])
            if depth == 1 and best > -HIGHEST_EVALUATION and is_idle_gift(position, &after):
                continue
            value = -value_of(network, &after, reach, 1, -MATE, -best, killers)
            # The side that leads must make progress. The other is not told that it could draw,
            # since a network that sees no history could not learn that.
            if value > 0 and stood_before(game, &after):
                value = 0
            if value > best:
                best = value
                candidates[0], candidates[index] = candidates[index], candidates[0]
    if abs(best) <= HIGHEST_EVALUATION:
        best = best * 100 // UNITS_PER_PAWN
    return move_text(candidates[0], game.chess960), best
