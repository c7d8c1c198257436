"""The shapes of moves, as AlphaZero's policy planes number them. Steps are (file, rank)."""

DIRECTIONS = ((0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1))
KNIGHT_STEPS = ((1, 2), (2, 1), (2, -1), (1, -2), (-1, -2), (-2, -1), (-2, 1), (-1, 2))
_STEPS = (
    *((file * reach, rank * reach) for file, rank in DIRECTIONS for reach in range(1, 8)),
    *KNIGHT_STEPS,
)

# For every (origin, target) that a queen or a knight joins on an empty board, a plane below 64.
MOVE_PLANES = {
    (origin, origin + file + 8 * rank): plane
    for origin in range(64)
    for plane, (file, rank) in enumerate(_STEPS)
    if 0 <= origin % 8 + file < 8 and 0 <= origin // 8 + rank < 8
}

# A pawn's steps from the seventh rank, straight or capturing, by origin and then target.
PROMOTION_STEPS = tuple(
    (origin, target)
    for origin in range(48, 56)
    for target in range(56, 64)
    if abs(target - origin - 8) <= 1
)
