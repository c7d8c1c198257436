"""The engine as a long-lived client sees it: whatever goes wrong, it says so and plays on."""

import gc
from collections.abc import Callable, Sequence
from typing import Any

from batchmate.board.game import Game
from batchmate.common.errors import BatchmateError, PositionError
from batchmate.engine.choice import emergency_line
from batchmate.engine.limits import Control, Limits
from batchmate.engine.options import Options
from batchmate.engine.player import Player
from batchmate.engine.report import Report, variation

DEVICE_OPTIONS = ("Provider", "Precision", "Devices", "BatchSize", "Hash")


class Service:
    def __init__(self, options: Options, launch_model: str, notify: Callable[[str], None]) -> None:
        self._options, self._launch_model, self._notify = options, launch_model, notify
        self._player = Player(options, notify)
        self._position: tuple[str | None, Sequence[str]] | None = (None, ())
        self._unusable: dict[str, Any] | None = None

    def prepare(self) -> None:
        """Load what the options call for. Options that cannot be met go back to what is in use."""
        if self._options == self._unusable:
            return
        complaints: set[str] = set()
        had_equipment = self._player.equipment is not None
        wanted = dict(self._options)
        for changes in ({}, *self._fallbacks()):
            self._options.update(wanted | changes)
            try:
                self._player.prepare()
            except BatchmateError as error:
                if str(error) not in complaints:
                    self._notify(f"error: {error}")
                complaints.add(str(error))
            else:
                if not had_equipment:
                    # Collections then skip all that the libraries hold, and cause no pause.
                    gc.freeze()
                return
        self._unusable = dict(self._options)

    def _fallbacks(self) -> list[dict[str, Any]]:
        if self._player.equipment:
            return [self._player.equipment.settings]
        defaults = Options()
        plain = {name: defaults[name] for name in DEVICE_OPTIONS}
        models = [{"WeightsFile": model} for model in (self._launch_model, "")]
        return [plain, models[0], models[0] | plain, models[1], models[1] | plain]

    def forget(self) -> None:
        self._player.forget()

    def set_position(self, fen: str | None, moves: Sequence[str]) -> None:
        Game(fen, moves, chess960=self._options["UCI_Chess960"])
        self._position = fen, moves

    def drop_position(self) -> None:
        """Searching the position before a refused one would answer the wrong question."""
        self._position = None

    def think(
        self, limits: Limits, control: Control, on_report: Callable[[Report], None]
    ) -> Report:
        """Raises PositionError if there is nothing to search, and nothing else."""
        if self._position is None:
            raise PositionError("there is no position, as the last one was refused")
        # Built again, since UCI_Chess960 may have been set after the position.
        game = Game(*self._position, chess960=self._options["UCI_Chess960"])
        try:
            self.prepare()
            return self._player.think(game, limits, control, on_report)
        except PositionError:
            raise
        except Exception as error:  # Any legal move is better than a forfeit.
            moves = game.legal_moves()
            lines = [emergency_line(game, moves)] if moves else []
            return Report(variations=tuple(variation(line, None) for line in lines), error=error)
