"""Labels games and their side lines with a `.nnue` network, with no Python for each position.

Each label's move is drawn from a softmax of the moves' scores, and is then played. So a policy that
learns those moves learns the whole distribution, and lines wander as a tree search's descents do.
"""

from libc.math cimport exp
from libc.stdint cimport uint32_t, uint64_t
from libc.stdlib cimport abs

from batchmate.board.bitboards cimport count_squares
from batchmate.board.exchange cimport exchange_value
from batchmate.board.game cimport Game
from batchmate.board.mate cimport CheckMap, map_checks, may_check
from batchmate.board.movegen cimport legal_moves
from batchmate.board.position cimport (
    MAX_MOVES,
    NO_MOVE,
    Move,
    Position,
    count_repetitions,
    is_capture,
    is_dead,
    occupied,
    play,
)
from batchmate.data.binpack.encoder cimport Encoder
from batchmate.data.binpack.entry cimport Entry, make_storable
from batchmate.training.generate.nnue.lookahead cimport (
    HIGHEST_EVALUATION,
    MATE,
    ScoredMoves,
    score_moves,
)
from batchmate.training.generate.nnue.network cimport Nnue

import numpy as np

from batchmate.training.generate import games, teacher

# Games stop, and get their results, by the same rules as an engine's.
cdef int LEVEL = games.LEVEL, WINNING = games.WINNING, LOPSIDED = games.LOPSIDED
cdef int HOPELESS = games.HOPELESS, PLIES_TO_RESIGN = games.PLIES_TO_RESIGN
cdef int PLIES_TO_AGREE_A_DRAW = games.PLIES_TO_AGREE_A_DRAW
cdef int EARLIEST_DRAW_PLY = games.EARLIEST_DRAW_PLY, SHUFFLING_PLIES = games.SHUFFLING_PLIES
cdef int FEW_PIECES = teacher.FEW_PIECES
cdef double PLAYED_OUT_SHARE = 0.05, LOPSIDED_SIDE_LINES = 0.4
cdef double QUIET_CONTINUATION = 0.4, SECOND_MISTAKE_SHARE = 0.2, USUAL_PIECES = 18

cdef enum:
    MAX_GAME_PLIES = 400
    MAX_SIDE_LINE_PLIES = 8
    MAX_MISTAKES = 3  # in one side line and those that it branches from
    MAX_TAKE_BACKS = 5
    BALANCED = 70
    MARGIN_TEMPERATURES = 4  # A move further behind, with under 2% of the best's weight, gets none.
    PLAUSIBLE_TEMPERATURE = 60
    SEEN_BITS = 22

cdef struct Step:
    int score
    Move move
    Move runner_up  # another move about as good, if there is one
    Move mistake    # what starts a side line here, if anything does


cdef class Labeller:
    """It leaves out the positions that it has labelled before."""

    cdef Nnue network
    cdef Encoder encoder
    cdef int depth, endgame_depth, temperature
    cdef double bad_moves
    cdef uint64_t state, limit
    cdef uint32_t[::1] seen
    cdef Position line[MAX_GAME_PLIES + 1]
    cdef Step steps[MAX_GAME_PLIES]

    def __init__(self, Nnue network not None, int depth, int endgame_depth, int temperature,
                 double bad_moves):
        self.network, self.depth, self.endgame_depth = network, depth, endgame_depth
        self.temperature, self.bad_moves = temperature, bad_moves
        self.seen = np.zeros(1 << SEEN_BITS, np.uint32)

    def add_game(self, Encoder encoder not None, uint64_t limit, Game start not None,
                 bint to_the_end, uint64_t seed):
        """Add a game from `start`, with its side lines, stopping if `encoder` reaches `limit`."""
        cdef uint64_t before = encoder.entries
        self.encoder, self.limit, self.state = encoder, limit, seed
        self.line[0] = start.current()[0]
        with nogil:
            play_game(self, to_the_end)
        if encoder.entries == before and not start.ending():
            self.seen[self.line[0].key >> 64 - SEEN_BITS] = 0  # Few starts must not stall a shard.


cdef inline double uniform(Labeller self) noexcept nogil:
    """SplitMix64."""
    self.state += 0x9E3779B97F4A7C15ULL
    cdef uint64_t mixed = (self.state ^ self.state >> 30) * 0xBF58476D1CE4E5B9ULL
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBULL
    return ((mixed ^ mixed >> 31) >> 11) / <double>(1ULL << 53)


cdef Move draw_move(Labeller self, const ScoredMoves* scored, int temperature,
                    Move barred) noexcept nogil:
    """From the softmax of the scores. Returns NO_MOVE if all but `barred` are far behind."""
    cdef double totals[MAX_MOVES]
    cdef double total = 0
    cdef int index, behind
    for index in range(scored.count):
        behind = scored.scores[0] - scored.scores[index]
        if scored.moves[index] != barred and behind <= MARGIN_TEMPERATURES * temperature:
            total += exp(-behind / <double>temperature) if behind else 1
        totals[index] = total
    total *= uniform(self)
    for index in range(scored.count):
        if totals[index] > total:
            return scored.moves[index]
    return NO_MOVE


cdef Move draw_mistake(Labeller self, const Position* position, const ScoredMoves* scored,
                       Move played) noexcept nogil:
    """Another move of a sort that a search tries: plausible, forcing, safe, or any."""
    cdef Move moves[MAX_MOVES]
    cdef CheckMap checks
    cdef double sort = uniform(self)
    cdef int index, count = 0
    cdef Move move = draw_move(self, scored, PLAUSIBLE_TEMPERATURE, played) if sort < 0.4 else 0
    if move:
        return move
    map_checks(position, &checks)
    for index in range(scored.count):
        move = moves[count] = scored.moves[index]
        if sort < 0.7:
            count += move != played and (is_capture(position, move)
                                         or may_check(position, &checks, move))
        else:
            count += move != played and (sort > 0.85 or exchange_value(position, move) >= 0)
    if count:
        return moves[<int>(uniform(self) * count)]
    return draw_move(self, scored, PLAUSIBLE_TEMPERATURE, played)


cdef bint extend(Labeller self, Position* line, Step* steps, int index,
                 double mistake_rate) noexcept nogil:
    """Label `line[index]`, and play the move. Returns False if there is none."""
    cdef const Position* position = &line[index]
    cdef Step* step = &steps[index]
    cdef int depth = self.depth, temperature = self.temperature
    cdef ScoredMoves scored
    scored.count = legal_moves(position, scored.moves)
    if not scored.count:
        return False
    if count_squares(occupied(position)) <= FEW_PIECES:
        depth += self.endgame_depth
    score_moves(self.network, line, index + 1, depth, MARGIN_TEMPERATURES * temperature, &scored)
    step.score = scored.scores[0]
    if abs(step.score) > HIGHEST_EVALUATION:
        temperature = 0
    step.move = draw_move(self, &scored, temperature, NO_MOVE)
    step.runner_up = step.mistake = NO_MOVE
    if abs(step.score) <= BALANCED:
        step.runner_up = draw_move(self, &scored, temperature, step.move)
    # Where one side is lost anyway, most bad moves change nothing.
    if uniform(self) < mistake_rate * (1 if abs(step.score) < LOPSIDED else LOPSIDED_SIDE_LINES):
        step.mistake = draw_mistake(self, position, &scored, step.move)
    line[index + 1] = position[0]
    play(&line[index + 1], step.move)
    return True


cdef int store(Labeller self, const Position* line, const Step* steps, int count,
               int mistakes) except -1 nogil:
    """Add a finished line, and then play its side lines."""
    cdef Move moves[MAX_MOVES]
    cdef Entry entry
    cdef uint32_t* seen
    cdef int index, verdict
    if not count:
        return 0
    verdict = (steps[count - 1].score >= WINNING) - (steps[count - 1].score <= -WINNING)
    self.encoder.result_unknown = mistakes > 0 or line + count == &self.line[0] + MAX_GAME_PLIES
    if not legal_moves(&line[count], moves):
        verdict, self.encoder.result_unknown = line[count].checkers != 0, False
    for index in range(count):
        seen = &self.seen[line[index].key >> 64 - SEEN_BITS]
        if seen[0] == <uint32_t>line[index].key or self.encoder.entries >= self.limit:
            continue
        seen[0] = <uint32_t>line[index].key
        entry.position, entry.move, entry.score = line[index], steps[index].move, steps[index].score
        entry.result = verdict if (count - index) % 2 else -verdict
        if make_storable(&entry, False):
            self.encoder.add_entry(&entry)
    for index in range(count):
        if steps[index].mistake and self.encoder.entries < self.limit:
            play_side_line(self, &line[index], steps[index].mistake, mistakes + 1)
    return 0


cdef int play_side_line(Labeller self, const Position* parent, Move mistake,
                        int mistakes) except -1 nogil:
    """Answer the mistake until all is quiet, and perhaps a little longer."""
    cdef Position line[MAX_SIDE_LINE_PLIES + 1]
    cdef Step steps[MAX_SIDE_LINE_PLIES]
    cdef double rate = SECOND_MISTAKE_SHARE if mistakes < MAX_MISTAKES else 0
    cdef int count = 0, margin
    line[0] = parent[0]
    play(&line[0], mistake)
    while count < MAX_SIDE_LINE_PLIES and extend(self, line, steps, count, rate):
        margin = abs(steps[count].score)
        count += 1
        if is_dead(&line[count - 1]):
            break
        if margin > HIGHEST_EVALUATION or line[count].checkers:
            continue
        if line[count - 1].checkers or is_capture(&line[count - 1], steps[count - 1].move):
            if margin < HOPELESS or uniform(self) < QUIET_CONTINUATION:
                continue
        if margin >= HOPELESS or uniform(self) >= QUIET_CONTINUATION:
            break
    return store(self, line, steps, count, mistakes)


cdef bint is_settled(Labeller self, int length, bint to_the_end) noexcept nogil:
    """Whether playing on would add only dead draws, or more of a hopeless position."""
    cdef const Position* position = &self.line[length]
    cdef int index, least = MATE, most = 0
    if length == MAX_GAME_PLIES or count_repetitions(self.line, length + 1) > 1:
        return True
    if length < PLIES_TO_RESIGN:
        return False
    for index in range(length - PLIES_TO_RESIGN, length):
        least = min(least, abs(self.steps[index].score))
        most = max(most, abs(self.steps[index].score))
    if is_dead(&self.line[length - 1]) or (least >= HOPELESS and not to_the_end):
        return True
    if position.rule50 >= SHUFFLING_PLIES * (1 if most < WINNING else 2):
        return True
    if position.ply < EARLIEST_DRAW_PLY or length < PLIES_TO_AGREE_A_DRAW:
        return False
    for index in range(length - PLIES_TO_AGREE_A_DRAW, length):
        if abs(self.steps[index].score) > LEVEL:
            return False
    return True


cdef int play_game(Labeller self, bint to_the_end) except -1 nogil:
    """A shallow game is soon lost. It is then taken back to where it was level and goes another
    way, so that close middlegames and the endings that they lead to are not rare."""
    cdef int first = 0, length, back, _
    cdef bint played_out
    cdef double fullness
    for _ in range(MAX_TAKE_BACKS + 1):
        length, played_out = first, to_the_end or uniform(self) < PLAYED_OUT_SHARE
        while not is_settled(self, length, played_out):
            # Shallow games trade early, so side lines make up for the lack of full boards.
            fullness = max(count_squares(occupied(&self.line[length])) / USUAL_PIECES, 0.6)
            if not extend(self, self.line, self.steps, length, self.bad_moves * fullness ** 2):
                break
            length += 1
        store(self, &self.line[first], &self.steps[first], length - first, 0)
        if not length or abs(self.steps[length - 1].score) < WINNING:
            break
        back = length - 1
        while back >= 0 and not (self.steps[back].runner_up and uniform(self) < 0.5):
            back -= 1
        if back < 0 or self.encoder.entries >= self.limit:
            break
        first, self.line[back + 1] = back + 1, self.line[back]
        play(&self.line[first], self.steps[back].runner_up)
        self.steps[back].runner_up = NO_MOVE
    return 0
