"""A fixed piece of work, to time the engine and to notice when its search changes."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

from batchmate.board.game import Game
from batchmate.engine.limits import Control, Limits
from batchmate.engine.player import Player

POSITIONS = (
    "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1",
    "r1bq1rk1/2p1bppp/p1np1n2/1p2p3/4P3/1BP2N1P/PP1P1PP1/RNBQR1K1 b - - 0 9",
    "r2q1rk1/pp2bppp/2n1bn2/3p4/3N4/2N1B1P1/PP2PPBP/R2Q1RK1 w - - 3 12",
    "2rq1rk1/pp1bppb1/3p1np1/4n2p/3NP2P/1BN1BP2/PPPQ2P1/2KR3R w - - 0 13",
    "4r1k1/pp3pp1/2p2n1p/3p4/3P4/2N1P2P/PP3PP1/1R4K1 w - - 0 24",
    "8/5pk1/6p1/R6p/P6P/r5P1/5PK1/8 b - - 0 41",
)
DEFAULT_DEPTH = 22


@dataclass(frozen=True)
class BenchResult:
    nodes: int
    nps: int
    # Of every move's visits. With one thread it repeats on the same kind of CPU.
    signature: str


def run_bench(
    player: Player, nodes: int | None, advance: Callable[[int, int], None]
) -> BenchResult:
    limits = Limits(nodes=nodes, depth=None if nodes else DEFAULT_DEPTH, analysis=True)
    total, seconds, signature = 0, 0.0, 0
    for done, fen in enumerate(POSITIONS):
        advance(done, len(POSITIONS))
        player.forget()
        report = player.think(Game(fen), limits, Control())
        if report.error:
            raise report.error
        total, seconds = total + report.nodes, seconds + report.seconds
        visits = [(line.move, line.visits) for line in report.lines]
        signature = zlib.crc32(repr(visits).encode(), signature)
    return BenchResult(total, round(total / seconds), f"{signature:08x}")
