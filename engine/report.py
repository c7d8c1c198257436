"""A search's findings in the terms that clients use. Importing it is cheap."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

from batchmate.search.results import RootMove

if TYPE_CHECKING:
    from batchmate.board.game import Game
    from batchmate.nn.score_curve import ScoreCurve
    from batchmate.nn.wdl_model import WdlModel


@dataclass(frozen=True)
class Variation:
    """Seen by the side to move. `mate` is in moves; if it is None, `centipawns` is the score."""

    pv: tuple[str, ...]
    centipawns: int
    wdl: tuple[int, int, int]
    mate: int | None = None


@dataclass(frozen=True, kw_only=True)
class Report:
    variations: tuple[Variation, ...] = ()  # best first; one with no moves if the game is over
    lines: tuple[RootMove, ...] = ()  # every searched move
    depth: int = 0
    seldepth: int = 0
    nodes: int = 0
    nps: int = 0
    seconds: float = 0
    hashfull: int = 0
    tbhits: int = 0
    error: BaseException | None = None  # what cut the search short

    @property
    def pv(self) -> tuple[str, ...]:
        return self.variations[0].pv if self.variations else ()


MATED = Variation((), 0, (0, 0, 1000), mate=0)
STALEMATED = Variation((), 0, (0, 1000, 0))
MAX_CENTIPAWNS = 12800


def game_over_report(game: "Game") -> Report | None:
    if game.legal_moves():
        return None
    return Report(variations=(MATED if game.in_check else STALEMATED,))


def centipawns(q: float, curve: "ScoreCurve | None") -> int:
    """With no network there is no curve, and only a proven result has a score."""
    if abs(q) >= 1:
        return round(math.copysign(MAX_CENTIPAWNS, q))
    score = float(curve.centipawns(q)) if curve else 0
    return round(min(max(score, -MAX_CENTIPAWNS), MAX_CENTIPAWNS))


def variation(
    line: RootMove,
    curve: "ScoreCurve | None",
    model: "WdlModel | None" = None,
    material: tuple[int, int] | None = None,
) -> Variation:
    """`material` is the mover's and the opponent's."""
    score, draw = centipawns(line.q, curve), min(line.draw, 1 - abs(line.q))
    chances = [(1 - draw + sign * line.q) / 2 for sign in (1, -1)]
    if material:
        if model and not line.mate and line.draw < 1:  # A result that is certain needs no model.
            chances = model.chances(score, sum(material))[::2].tolist()
        # A bare king never wins.
        chances = [chance * (own > 0) for chance, own in zip(chances, material, strict=True)]
    win, loss = (max(round(1000 * chance), 0) for chance in chances)
    loss = min(loss, 1000 - win)
    # Clients check that a mate comes with its whole line, and a full tree may have dropped some.
    announced = line.mate != 0 and len(line.pv) == abs(line.mate)
    mate = (line.mate + 1) // 2 if line.mate > 0 else line.mate // 2
    wdl = win, 1000 - win - loss, loss
    return Variation(line.pv, score, wdl, mate if announced else None)


def playouts_for_depth(depth: int, growth: float) -> int:
    """MCTS has no depth of its own, so depth stands for effort."""
    return math.ceil(growth ** (min(max(depth, 1), 256) - 1))


def depth_for_playouts(playouts: int, growth: float) -> int:
    depth = 1
    while playouts_for_depth(depth + 1, growth) <= playouts and depth < 256:
        depth += 1
    return depth
