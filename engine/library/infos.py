"""Between python-chess's limits and infos, and the engine's own."""

from collections.abc import Iterable

import chess
from chess.engine import Cp, InfoDict, Limit, Mate, PovScore, PovWdl, Wdl

from batchmate.common.errors import OptionError
from batchmate.engine.limits import Limits
from batchmate.engine.report import Report


def limits_of(
    limit: Limit,
    root_moves: Iterable[chess.Move] | None = None,
    multipv: int | None = None,
    *,
    analysis: bool = True,
) -> Limits:
    if multipv is not None and multipv < 1:
        raise OptionError(f"multipv must be at least 1, not {multipv}")
    return Limits(
        white_clock=limit.white_clock,
        black_clock=limit.black_clock,
        white_increment=limit.white_inc or 0,
        black_increment=limit.black_inc or 0,
        moves_to_go=limit.remaining_moves,
        move_time=limit.time,
        nodes=limit.nodes,
        depth=limit.depth,
        mate=limit.mate,
        analysis=analysis,
        lines=multipv or 1,
        root_moves=None if root_moves is None else tuple(move.uci() for move in root_moves),
    )


def bounded(limits: Limits) -> Limits:
    if not limits.is_bounded:
        raise OptionError("the limit needs a time, a clock, nodes, a depth or a mate")
    return limits


def infos_of(report: Report, turn: chess.Color) -> list[InfoDict]:
    return [
        {
            "score": PovScore(Cp(line.centipawns) if line.mate is None else Mate(line.mate), turn),
            "wdl": PovWdl(Wdl(*line.wdl), turn),
            "pv": [chess.Move.from_uci(move) for move in line.pv],
            "multipv": number,
            "depth": report.depth,
            "seldepth": report.seldepth,
            "nodes": report.nodes,
            "nps": report.nps,
            "time": report.seconds,
            "hashfull": report.hashfull,
            "tbhits": report.tbhits,
        }
        for number, line in enumerate(report.variations, 1)
    ]
