"""CrazyAra's two orders of policy outputs. Each maps (origin, target, promotion) to an index."""

from collections.abc import Iterator

from batchmate.nn.encoding.geometry import MOVE_PLANES, PROMOTION_STEPS

MAP_SIZE = 76 * 64
FLAT_SIZE = 1968

_FLAT_KNIGHT_STEPS = ((-2, -1), (-1, -2), (-2, 1), (1, -2), (2, -1), (-1, 2), (2, 1), (1, 2))


def map_labels() -> dict[tuple[int, int, str], int]:
    planes = {(origin, target, ""): plane for (origin, target), plane in MOVE_PLANES.items()}
    for origin, target in PROMOTION_STEPS:
        for place, piece in enumerate("nbrq"):
            planes[origin, target, piece] = 64 + 3 * place + target - origin - 7
    return {move: 64 * plane + move[0] for move, plane in planes.items()}


def flat_labels() -> dict[tuple[int, int, str], int]:
    return {move: index for index, move in enumerate([*_flat_moves(), *_flat_promotions()])}


def _flat_moves() -> Iterator[tuple[int, int, str]]:
    lines = ((1, 0), (0, 1), (1, 1), (1, -1))
    steps = [
        (file * reach, rank * reach) for file, rank in lines for reach in range(-7, 8) if reach
    ]
    for file in range(8):
        for rank in range(8):
            for across, up in (*steps, *_FLAT_KNIGHT_STEPS):
                if 0 <= file + across < 8 and 0 <= rank + up < 8:
                    yield 8 * rank + file, 8 * (rank + up) + file + across, ""


def _flat_promotions() -> Iterator[tuple[int, int, str]]:
    for file in range(8):
        for piece in "qrbn":
            for target_file in (file, file - 1, file + 1):
                if 0 <= target_file < 8:
                    yield 8 + file, target_file, piece
                    yield 48 + file, 56 + target_file, piece
