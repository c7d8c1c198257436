"""The engine as a long-lived client sees it: whatever goes wrong, it says so and plays on."""

import gc
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from typing import Any

from batchmate.board.game import Game
from batchmate.common.errors import PositionError, explain
from batchmate.engine.choice import emergency_line
from batchmate.engine.limits import Control, Limits
from batchmate.engine.options import Options
from batchmate.engine.player import Player
from batchmate.engine.report import Report, variation
from batchmate.engine.resources import NETWORK_OPTIONS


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
        for attempt in self._attempts():
            self._options.update(attempt)
            try:
                self._player.prepare()
            except Exception as error:  # Options that stayed would fail again at every move.
                if (complaint := explain(error)) not in complaints:
                    self._notify(f"error: {complaint}")
                complaints.add(complaint)
            else:
                if not had_equipment:
                    # Collections then skip all that the libraries hold, and cause no pause.
                    gc.freeze()
                return
        self._unusable = dict(self._options)

    def _attempts(self) -> Iterator[dict[str, Any]]:
        wanted = dict(self._options)
        yield wanted
        tried = [wanted]
        for changes in self._fallbacks():
            if (attempt := wanted | changes) not in tried:
                tried.append(attempt)
                yield attempt

    def _fallbacks(self) -> list[dict[str, Any]]:
        """The smallest changes first, so that one bad option does not undo the rest."""
        if self._player.equipment:
            in_use = self._player.equipment.settings
            network = {name: in_use[name] for name in NETWORK_OPTIONS}
            return [network, {"Hash": in_use["Hash"]}, in_use]
        defaults = Options()
        plain = {name: defaults[name] for name in NETWORK_OPTIONS if name != "WeightsFile"}
        devices = [{}, plain, plain | {"Provider": "cpu"}]
        models = [{}, {"WeightsFile": self._launch_model}, {"WeightsFile": ""}]
        sizes = [{}, {"Hash": defaults["Hash"]}]
        return [model | device | size for model, device, size in product(models, devices, sizes)]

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
            legal = game.legal_moves()
            moves = [move for move in legal if move in (limits.root_moves or ())] or legal
            lines = [emergency_line(game, moves)] if moves else []
            return Report(variations=tuple(variation(line, None) for line in lines), error=error)
