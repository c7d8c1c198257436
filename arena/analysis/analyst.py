"""The engine as an analyst: the same effort for every position, and no book or chance."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from batchmate.board.game import Game
from batchmate.engine.limits import Control, Limits
from batchmate.engine.options import Options
from batchmate.engine.player import Player
from batchmate.engine.report import Report


class Analyst:
    def __init__(self, options: Options, limits: Limits, notify: Callable[[str], None]) -> None:
        # People lose far more won games than the engine does.
        self._limits = replace(limits, analysis=True, lines=1, soft_wdl=True)
        self._player = Player(notify)
        self._player.prepare(options)

    def forget(self) -> None:
        """So that a result does not depend on what else is in the file."""
        self._player.forget()

    def search(
        self, game: Game, moves: Iterable[str] | None = None, *, runners_up: int = 0
    ) -> Report:
        root_moves = None if moves is None else tuple(moves)
        limits = replace(self._limits, root_moves=root_moves, runners_up=runners_up)
        report = self._player.think(game, limits, Control())
        if report.error:
            raise report.error
        return report

    def close(self) -> None:
        self._player.close()
