"""The order of Lc0's 1858 policy outputs, and where its policy heads put each."""

from batchmate.nn.encoding.geometry import MOVE_PLANES, PROMOTION_STEPS

# Origin, target and promotion. A knight's promotion shares the plain move's output.
MOVES = (
    *((origin, target, "") for origin, target in sorted(MOVE_PLANES)),
    *((origin, target, piece) for origin, target in PROMOTION_STEPS for piece in "qrb"),
)


def convolution_cells() -> list[int]:
    """For each output, its place in a convolution head's [plane][origin]."""

    def plane(origin: int, target: int, piece: str) -> int:
        if piece:
            return 64 + 3 * (target - origin - 7) + "rbq".index(piece)
        return MOVE_PLANES[origin, target]

    return [64 * plane(*move) + move[0] for move in MOVES]


def attention_cells() -> list[int]:
    """For each output, its place in [origin][target], then [origin file][target file][piece]."""
    return [
        4096 + 24 * (origin % 8) + 3 * (target % 8) + "qrb".index(piece)
        if piece
        else 64 * origin + target
        for origin, target, piece in MOVES
    ]
