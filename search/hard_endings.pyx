"""An alpha-beta search for queen against rook, and for the mate with bishop and knight.

Both are won by long manoeuvres whose first moves look like no progress. Depth finds them, and in
the time of one playout this search sees some forty positions.
"""

cimport cython
from libc.stdint cimport int8_t, int16_t, uint8_t, uint16_t, uint64_t
from libc.stdlib cimport abs
from libc.string cimport memcpy

from batchmate.board.bitboards cimport count_squares, lowest_square
from batchmate.board.game cimport Game
from batchmate.board.mop_up cimport distance, mop_up_score, rook_steps, steps_from_centre
from batchmate.board.movegen cimport legal_moves, legal_moves_to
from batchmate.board.notation cimport move_text
from batchmate.board.position cimport (
    BISHOP,
    KNIGHT,
    NO_MOVE,
    QUEEN,
    ROOK,
    Move,
    Position,
    is_capture,
    is_dead,
    king_square,
    occupied,
    pieces,
    play,
)
from batchmate.search.history cimport RULE50_LIMIT

cdef enum:
    ENTRIES = 1 << 18
    MOST_MOVES = 35        # of a queen and a king
    MOST_PLIES = 64
    CLOCK_INTERVAL = 2048  # positions
    LEAST_DEPTH = 8        # at which winning the rook will do, if no mate has shown
    FULL_DEPTH_MOVES = 3   # Later quiet moves are searched less deeply at first.

cdef enum:  # Scores are the mover's. A win is worth less by one for each ply that it takes.
    MATE = 30000
    ROOK_WON = 20000
    LEAST_WIN = ROOK_WON - MOST_PLIES - 1
    QUEEN_UP = 1000
    FAULT = -32768  # An exception is on its way.

cdef enum:
    AT_LEAST = 1
    AT_MOST = 2

cdef enum:  # The order of moves. The rest go by their history.
    KILLER_RANK = 1 << 28
    CAPTURE_RANK = 1 << 29
    KNOWN_RANK = 1 << 30

cdef struct Entry:
    uint16_t check  # the top of the key
    Move move
    int16_t score
    int8_t depth
    uint8_t bounds


cdef inline int queen_against_rook_score(const Position* position) noexcept nogil:
    """The rook's king is to be driven to the edge, and parted from the rook."""
    cdef int strong = position.mover ^ (not pieces(position, position.mover, QUEEN))
    cdef int own = king_square(position, strong), weak = king_square(position, strong ^ 1)
    cdef int ring = max(abs(2 * (weak >> 3) - 7), abs(2 * (weak & 7) - 7)) // 2
    cdef int score = (QUEEN_UP + 20 * (steps_from_centre(weak) + ring) - 10 * rook_steps(own, weak)
                      - 5 * (distance(own, weak) + steps_from_centre(own))
                      + 5 * distance(weak, lowest_square(position.by_type[ROOK])))
    return score if position.mover == strong else -score


cdef inline int outcome_of_capture(const Position* position, int ply) noexcept nogil:
    """Unless that took the bishop or the knight, the mover is left with a bare king."""
    cdef Move moves[MOST_MOVES]
    if is_dead(position):
        return 0
    cdef int index, count = legal_moves(position, moves)
    if not count:
        return ply - MATE if position.checkers else 0
    for index in range(count):
        if is_capture(position, moves[index]):
            return 0
    return ply - ROOK_WON


cdef inline int shift_win(int score, int plies) noexcept nogil:
    """The table counts a win's plies from its own position, not from the root."""
    return score + plies if score >= LEAST_WIN else score - plies if score <= -LEAST_WIN else score


cdef inline Move take_best(Move* moves, int* ranks, int count) noexcept nogil:
    cdef int index, best = 0
    for index in range(1, count):
        best = index if ranks[index] > ranks[best] else best
    cdef Move move = moves[best]
    moves[best], ranks[best] = moves[count - 1], ranks[count - 1]
    return move


@cython.final
cdef class AlphaBeta:
    cdef Entry table[ENTRIES]
    cdef int history[2][64 * 64]  # Without castling, a move is just its two squares.
    cdef Move killers[MOST_PLIES]
    cdef uint64_t keys[RULE50_LIMIT + MOST_PLIES + 1]  # the root's is at RULE50_LIMIT
    cdef Move root_moves[MOST_MOVES]
    cdef int root_count, positions_left
    cdef Move best_move
    cdef object out_of_time

    cdef bint is_drawn(self, const Position* position, int ply) noexcept nogil:
        """Coming back to a position is no progress, so once is enough."""
        cdef Move moves[MOST_MOVES]
        cdef int back
        if position.rule50 >= RULE50_LIMIT:
            return legal_moves(position, moves) or not position.checkers
        for back in range(4, position.rule50 + 1, 2):
            if self.keys[RULE50_LIMIT + ply - back] == position.key:
                return True
        return False

    cdef int at_horizon(self, const Position* position, int beta, int ply) noexcept nogil:
        cdef Move moves[MOST_MOVES]
        cdef Position after
        cdef int index, best = (queen_against_rook_score(position) if position.by_type[QUEEN]
                                else mop_up_score(position))
        if best < beta:
            for index in range(
                    legal_moves_to(position, position.by_color[position.mover ^ 1], moves)):
                after = position[0]
                play(&after, moves[index])
                best = max(best, -outcome_of_capture(&after, ply + 1))
        return best

    cdef int search(self, const Position* position, int alpha, int beta, int depth,
                    int ply) except FAULT nogil:
        """The score means nothing once no positions are left."""
        self.positions_left -= 1
        if self.positions_left % CLOCK_INTERVAL == 0:
            with gil:
                if self.out_of_time():
                    self.positions_left = 0
        if count_squares(occupied(position)) == 3:
            return outcome_of_capture(position, ply)
        if ply and self.is_drawn(position, ply):
            return 0
        if (depth <= 0 and not position.checkers) or ply == MOST_PLIES:
            return self.at_horizon(position, beta, ply)
        self.keys[RULE50_LIMIT + ply] = position.key
        cdef const Entry* entry = &self.table[position.key % ENTRIES]
        if entry.check != position.key >> 48:
            return self.try_moves(position, NO_MOVE, alpha, beta, depth, ply)
        cdef int score = shift_win(entry.score, -ply)
        cdef int needed = AT_LEAST * (score > alpha) | AT_MOST * (score < beta)
        if ply and entry.depth >= depth and entry.bounds & needed == needed:
            return score
        return self.try_moves(position, entry.move, alpha, beta, depth, ply)

    cdef int rank_moves(self, const Position* position, Move known, int ply, Move* moves,
                        int* ranks) noexcept nogil:
        cdef int index, count = legal_moves(position, moves) if ply else self.root_count
        if not ply:
            memcpy(moves, self.root_moves, count * sizeof(Move))
            known = self.best_move
        for index in range(count):
            ranks[index] = (KNOWN_RANK if moves[index] == known
                            else CAPTURE_RANK if is_capture(position, moves[index])
                            else KILLER_RANK if moves[index] == self.killers[ply]
                            else self.history[position.mover][moves[index]])
        return count

    cdef int try_moves(self, const Position* position, Move known, int alpha, int beta, int depth,
                       int ply) except FAULT nogil:
        cdef Move moves[MOST_MOVES]
        cdef int ranks[MOST_MOVES]
        cdef Position after
        cdef Move move
        cdef int tried, score, reduction, best = -MATE, floor = alpha
        cdef int count = self.rank_moves(position, known, ply, moves, ranks)
        # Answering a check takes no depth.
        cdef int below = depth - (depth <= 0 or not position.checkers)
        if not count:
            return ply - MATE if position.checkers else 0
        for tried in range(count):
            move, after, score = take_best(moves, ranks, count - tried), position[0], alpha + 1
            play(&after, move)
            if tried >= FULL_DEPTH_MOVES and depth >= 3 and not position.checkers | after.checkers:
                reduction = 1 + (depth >= 6 and tried >= 3 * FULL_DEPTH_MOVES)
                score = -self.search(&after, -alpha - 1, -alpha, below - reduction, ply + 1)
            if tried and score > alpha:
                score = -self.search(&after, -alpha - 1, -alpha, below, ply + 1)
            if not tried or alpha < score < beta:
                score = -self.search(&after, -beta, -alpha, below, ply + 1)
            if self.positions_left <= 0:
                return 0
            best = max(best, score)
            if score > alpha:
                alpha, known = score, move
                self.best_move = self.best_move if ply else move
            if score >= beta:
                self.killers[ply] = move
                self.history[position.mover][move] += depth * depth
                break
        self.table[position.key % ENTRIES] = Entry(
            position.key >> 48, known, shift_win(best, ply), depth,
            AT_LEAST * (best > floor) | AT_MOST * (best < beta))
        return best

    cdef int deepen(self, const Position* root) except FAULT nogil:
        """Returns the score at the last depth that was finished, or 0."""
        cdef int depth, found, score = 0
        for depth in range(1, MOST_PLIES):
            found = self.search(root, -MATE, MATE, depth, 0)
            if self.positions_left <= 0:
                break
            score = found
            if score >= MATE - depth or (score >= LEAST_WIN and depth >= LEAST_DEPTH):
                break
        return score


def is_hard_ending(Game game):
    """Whether it is one of the two, with the stronger side to move."""
    cdef const Position* position = game.current()
    cdef int us = position.mover
    if count_squares(occupied(position)) != 4 or position.castling:
        return False
    return bool((pieces(position, us, QUEEN) and pieces(position, us ^ 1, ROOK))
                or (pieces(position, us, BISHOP) and pieces(position, us, KNIGHT)))


def hard_ending_move(Game game, moves, int positions, out_of_time):
    """The best of `moves` for the stronger side, by a search of about `positions`.

    It is None in any other ending, or if the search shows no way to keep the advantage.
    """
    cdef const Position* root = game.current()
    cdef int back, score
    if not is_hard_ending(game):
        return None
    cdef AlphaBeta searcher = AlphaBeta()
    searcher.positions_left, searcher.out_of_time = positions, out_of_time
    for back in range(min(game.length, RULE50_LIMIT + 1)):
        searcher.keys[RULE50_LIMIT - back] = (root - back).key
    for move in sorted({game.parse(text) for text in moves}):
        searcher.root_moves[searcher.root_count] = move
        searcher.root_count += 1
    with nogil:
        score = searcher.deepen(root)
    return move_text(searcher.best_move, game.chess960) if score > 0 else None
