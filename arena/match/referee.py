"""One game between two engines: clocks, legality, endings and adjudication."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import chess

from batchmate.arena.client.child import EngineError, EngineTimeoutError
from batchmate.arena.client.driver import EngineDriver, SearchInfo
from batchmate.arena.client.limits import Clock, MoveLimit, clock_words
from batchmate.arena.openings import Opening
from batchmate.board.game import START_FEN
from batchmate.common.errors import PositionError

WHITE, BLACK = 0, 1
RESIGN_PLIES = 6
DRAW_PLIES = 16
EARLIEST_DRAW_PLY = 80
MATE_CENTIPAWNS = 100_000
LATE_SECONDS = 2.0  # A move this long after the flag fell spares its engine a restart.

Fault = Literal["time loss", "illegal move", "crash"]


@dataclass(frozen=True)
class MatchRules:
    resign_score: int | None = None  # centipawns that both engines see for RESIGN_PLIES
    draw_score: int | None = None  # centipawns that neither passes for DRAW_PLIES
    max_moves: int | None = None  # after the opening; then the game is drawn
    time_margin: float = 0.0  # seconds by which a clock may be overstepped
    timeout: float = 120.0  # seconds after which a search without a clock counts as hung


class RunningPlayer(NamedTuple):
    driver: EngineDriver
    limit: MoveLimit


class PlayedMove(NamedTuple):
    move: str
    info: SearchInfo | None
    seconds: float


class Outcome(NamedTuple):
    winner: int | None
    reason: str
    adjudicated: bool = False
    fault: Fault | None = None
    culprit: int | None = None
    broken: bool = False  # whether the culprit must be restarted


class Referee:
    def __init__(
        self, players: Sequence[RunningPlayer], opening: Opening, rules: MatchRules
    ) -> None:
        """White comes first."""
        self.players, self.opening, self.rules = players, opening, rules
        self.game = opening.game()
        self.moves: list[PlayedMove] = []
        self._clocks = [Clock(player.limit.tc) if player.limit.tc else None for player in players]
        self._search_words = [player.limit.search_words() for player in players]
        start = "startpos" if opening.fen == START_FEN else f"fen {opening.fen}"
        self._position = " ".join([start, "moves", *opening.moves])

    def play(self) -> Outcome:
        for side, player in enumerate(self.players):
            try:
                player.driver.new_game(chess960=self.opening.chess960, seconds=self.rules.timeout)
            except EngineError as error:
                return forfeit(side, "crash", str(error), broken=True)
        while True:
            if outcome := self._ending() or self._adjudication() or self._play_move():
                return outcome

    @property
    def _mover(self) -> int:
        return WHITE if self.game.white_to_move else BLACK

    def _play_move(self) -> Outcome | None:
        side = self._mover
        player, clock = self.players[side], self._clocks[side]
        position, limits = self._position.removesuffix(" moves"), self._limits(side)
        allowed = clock.remaining + self.rules.time_margin if clock else None
        timeout = self.rules.timeout + (player.limit.movetime or 0) / 1000
        began = time.perf_counter()
        try:
            reply = player.driver.search(
                position, limits, timeout if allowed is None else allowed + LATE_SECONDS
            )
        except EngineError as error:
            if clock and isinstance(error, EngineTimeoutError):
                return self._flag_fall(side, str(error))._replace(broken=True)
            return forfeit(side, "crash", str(error), broken=True)
        seconds = time.perf_counter() - began
        if allowed is not None and seconds > allowed:
            return self._flag_fall(side, f"{seconds - allowed:.3f} s over")
        try:
            move = self.game.spell(reply.move)
        except PositionError:
            return forfeit(side, "illegal move", repr(reply.move[:20]))
        self.game.push(move)
        self._position += f" {move}"
        self.moves.append(PlayedMove(move, next(reply.infos(), None), seconds))
        if clock:
            clock.spend(seconds)
        return None

    def _limits(self, side: int) -> str:
        own = self._clocks[side]
        if own is None:
            return self._search_words[side]
        white, black = (clock or own for clock in self._clocks)
        return f"{clock_words(white, black, own)} {self._search_words[side]}".rstrip()

    def _flag_fall(self, side: int, detail: str) -> Outcome:
        outcome = forfeit(side, "time loss", detail)
        board = chess.Board(self.game.fen(), chess960=self.game.chess960)
        if board.has_insufficient_material(not board.turn):
            return outcome._replace(winner=None, reason=f"{outcome.reason}, with no mate possible")
        return outcome

    def _ending(self) -> Outcome | None:
        if ending := self.game.ending():
            return Outcome(1 - self._mover if ending == "checkmate" else None, ending)
        return None

    def _adjudication(self) -> Outcome | None:
        rules = self.rules
        if rules.resign_score is not None and (scores := self._last_scores(RESIGN_PLIES)):
            if min(scores) >= rules.resign_score:
                return Outcome(self._mover, "both engines see a win", adjudicated=True)
            if max(scores) <= -rules.resign_score:
                return Outcome(1 - self._mover, "both engines see a win", adjudicated=True)
        if rules.draw_score is not None and self.game.ply >= EARLIEST_DRAW_PLY:
            scores = self._last_scores(DRAW_PLIES)
            if scores and max(map(abs, scores)) <= rules.draw_score:
                return Outcome(None, "both engines see a draw", adjudicated=True)
        if rules.max_moves and len(self.moves) >= 2 * rules.max_moves:
            return Outcome(None, "move limit", adjudicated=True)
        return None

    def _last_scores(self, plies: int) -> list[int]:
        """As the side now to move sees them; empty unless each of those plies has one."""
        scores = [
            centipawns(played.info) * (1 if back % 2 else -1)
            for back, played in enumerate(reversed(self.moves[-plies:]))
            if played.info
        ]
        return scores if len(scores) == plies else []


def centipawns(info: SearchInfo) -> int:
    if info.mate is None:
        return info.cp or 0
    return MATE_CENTIPAWNS if info.mate > 0 else -MATE_CENTIPAWNS


def forfeit(side: int, fault: Fault, detail: str, *, broken: bool = False) -> Outcome:
    reason = f"{fault} by {('White', 'Black')[side]}: {detail}"
    return Outcome(1 - side, reason, fault=fault, culprit=side, broken=broken)
