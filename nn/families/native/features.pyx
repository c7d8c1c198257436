from batchmate.board.bitboards cimport Bitboard, bit, pop_square
from batchmate.board.game cimport Game
from batchmate.board.movegen cimport legal_moves
from batchmate.board.position cimport KING, MAX_MOVES, PAWN, pieces
from batchmate.nn.families.native.moves cimport MoveTally, encode_moves
from batchmate.nn.families.native.relations cimport MAX_FEATURES, RowList, encode_relations
from batchmate.nn.families.native.summary cimport summarise
from batchmate.nn.families.native.survey cimport Side, Survey, take_survey

# A piece's danger. Each overrides those above it.
cdef enum:
    LOOSE = 0        # neither attacked nor defended
    DEFENDED = 1     # for a king: it may still castle
    CONTESTED = 2    # attacked and defended
    OUTNUMBERED = 3  # attacked twice, defended once
    OUTBID = 4       # defended, but attacked by a cheaper piece
    HANGING = 5      # attacked and not defended; for a king: in check
    DANGERS = 6

# A piece's row counts through: mover's or not, type, square, danger, and passed (for a pawn) or
# cramped (for the rest).
PIECE_AXES = (2, 6, 64, DANGERS, 2)
SUMMARY_WIDTH = SUMMARY_SIZE


cdef int encode(const Position* position, const Move* moves, int count,
                const Features* out, bint relations=True) noexcept nogil:
    cdef Survey survey
    cdef MoveTally tally
    take_survey(position, &survey)
    encode_moves(position, &survey, moves, count, out.moves, out.tactics, &tally)
    summarise(position, &survey, &tally, out.summary)
    cdef int written = encode_pieces(position, &survey, position.mover, out.pieces)
    written += encode_pieces(position, &survey, position.mover ^ 1, out.pieces + written)
    cdef RowList rows = RowList(out.pieces, written)
    if relations:
        encode_relations(position, &survey, moves, out.tactics, count, &rows)
    return rows.count


cdef inline int encode_pieces(const Position* position, const Survey* survey, int color,
                              int32_t* rows) noexcept nogil:
    cdef const Side* side = &survey.sides[color]
    cdef const Side* enemy = &survey.sides[color ^ 1]
    cdef Bitboard king = bit(side.king), left = position.by_color[color], outbid = 0
    cdef Bitboard marked = survey.passed | survey.cramped & ~position.by_type[PAWN]
    cdef int first = 0 if color == position.mover else 6, count = 0, piece_type, square, danger
    for piece_type in range(KING):
        outbid |= pieces(position, color, piece_type) & side.outbid[piece_type]

    # The danger's three bits, for all squares at once: branching on each piece costs far more.
    cdef Bitboard hanging = enemy.attacks & (~side.attacks | king)
    cdef Bitboard high = hanging | outbid
    cdef Bitboard middle = enemy.attacks & ~high
    cdef Bitboard defended = side.attacks & ~king | (king if position.castling & left else 0)
    cdef Bitboard low = (hanging | defended & ~enemy.attacks
                         | middle & enemy.attacks_twice & ~side.attacks_twice)
    while left:
        square = pop_square(&left)
        danger = 4 * (high >> square & 1) + 2 * (middle >> square & 1) + (low >> square & 1)
        rows[count] = (((first + position.type_on[square]) * 64 + (square ^ survey.orientation))
                       * DANGERS + danger) * 2 + (marked >> square & 1)
        count += 1
    return count


def features_of(Game game not None):
    """Return the piece table's rows, the summary, and each legal move's row and tactic."""
    cdef Move moves[MAX_MOVES]
    cdef int32_t piece_rows[MAX_FEATURES]
    cdef int32_t move_rows[MAX_MOVES]
    cdef int32_t tactics[MAX_MOVES]
    cdef float summary[SUMMARY_SIZE]
    cdef Features out = Features(&piece_rows[0], &summary[0], &move_rows[0], &tactics[0])
    cdef int count = legal_moves(game.current(), moves)
    cdef int piece_count = encode(game.current(), moves, count, &out)
    return ([row for row in piece_rows[:piece_count]], summary,
            [row for row in move_rows[:count]], [row for row in tactics[:count]])
