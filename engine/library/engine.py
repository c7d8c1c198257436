"""`batchmate.Engine`: the engine inside a Python program, in python-chess's terms."""

import logging
import os
import threading
import weakref
from collections.abc import Iterable, Mapping
from typing import Self, overload

import chess
from chess.engine import Cp, InfoDict, Limit, Mate, PlayResult, PovScore, PovWdl, Wdl

from batchmate.board.game import Game
from batchmate.common.errors import BatchmateError, OptionError
from batchmate.engine.limits import Control, Limits
from batchmate.engine.options import find_option
from batchmate.engine.player import Player
from batchmate.engine.report import Report

logger = logging.getLogger("batchmate")


class Engine:
    """Plays and analyses with `model`, by default the built-in network.

    `options` are the UCI options, by name. One search runs at a time, and Ctrl-C ends it. Notices,
    such as that a provider has failed, go to the `batchmate` logger.
    """

    def __init__(
        self,
        model: str | os.PathLike[str] | None = None,
        *,
        provider: str = "auto",
        precision: str = "auto",
        batch_size: int = 0,
        threads: int = 1,
        options: Mapping[str, object] | None = None,
    ) -> None:
        self._player = Player(logger.info)
        self._lock = threading.Lock()
        self._finalizer = weakref.finalize(self, self._player.close)
        self.configure(
            {
                "WeightsFile": model and os.fspath(model),
                "Provider": provider,
                "Precision": precision,
                "BatchSize": batch_size,
                "Threads": threads,
                **(options or {}),
            }
        )

    def configure(self, options: Mapping[str, object]) -> None:
        """Set UCI options. If one is refused, or a network fails to load, none of them changes."""
        with self._lock:
            self._check_open()
            self._player.prepare(self._player.options.changed(options))
            if any(find_option(name).kind == "button" for name in options):
                self._player.forget()

    def new_game(self) -> None:
        """Forget the tree and the cache, so that a search repeats exactly."""
        with self._lock:
            self._player.forget()

    def play(
        self, board: chess.Board, limit: Limit, *, root_moves: Iterable[chess.Move] | None = None
    ) -> PlayResult:
        """Choose a move. It is None if there is no legal one."""
        info = self._search(board, limit, 1, root_moves, playing=True)[0]
        move, ponder, *_ = *info["pv"], None, None
        return PlayResult(move, ponder, info)

    @overload
    def analyse(
        self, board: chess.Board, limit: Limit, *, root_moves: Iterable[chess.Move] | None = None
    ) -> InfoDict: ...

    @overload
    def analyse(
        self,
        board: chess.Board,
        limit: Limit,
        *,
        multipv: int,
        root_moves: Iterable[chess.Move] | None = None,
    ) -> list[InfoDict]: ...

    def analyse(
        self,
        board: chess.Board,
        limit: Limit,
        *,
        multipv: int | None = None,
        root_moves: Iterable[chess.Move] | None = None,
    ) -> InfoDict | list[InfoDict]:
        """The best line, or with `multipv` a list of lines. Ignores the book and `Temperature`."""
        lines = 1 if multipv is None else multipv
        infos = self._search(board, limit, lines, root_moves, playing=False)
        return infos[0] if multipv is None else infos

    def close(self) -> None:
        with self._lock:
            self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _check_open(self) -> None:
        if not self._finalizer.alive:
            raise BatchmateError("the engine has been closed")

    def _search(
        self,
        board: chess.Board,
        limit: Limit,
        lines: int,
        root_moves: Iterable[chess.Move] | None,
        *,
        playing: bool,
    ) -> list[InfoDict]:
        limits = Limits(
            white_clock=limit.white_clock,
            black_clock=limit.black_clock,
            white_increment=limit.white_inc or 0,
            black_increment=limit.black_inc or 0,
            moves_to_go=limit.remaining_moves,
            move_time=limit.time,
            nodes=limit.nodes,
            depth=limit.depth,
            mate=limit.mate,
            analysis=not playing,
            root_moves=None if root_moves is None else tuple(move.uci() for move in root_moves),
        )
        if not limits.is_bounded:
            raise OptionError("the limit needs a time, a clock, nodes, a depth or a mate")
        with self._lock:
            self._check_open()
            control = Control()
            self._player.prepare(self._player.options.changed({"MultiPV": lines}))
            report = self._player.think(Game.from_board(board), limits, control)
        if report.error:
            raise report.error
        return [_info(report, index, board.turn) for index in range(len(report.variations))]


def _info(report: Report, index: int, turn: chess.Color) -> InfoDict:
    variation = report.variations[index]
    score = Cp(variation.centipawns) if variation.mate is None else Mate(variation.mate)
    return {
        "score": PovScore(score, turn),
        "wdl": PovWdl(Wdl(*variation.wdl), turn),
        "pv": [chess.Move.from_uci(move) for move in variation.pv],
        "multipv": index + 1,
        "depth": report.depth,
        "seldepth": report.seldepth,
        "nodes": report.nodes,
        "nps": report.nps,
        "time": report.seconds,
        "hashfull": report.hashfull,
        "tbhits": report.tbhits,
    }
