"""Going through a game: a quick search of every position, and longer ones where the game turns."""

from collections.abc import Callable

import chess.pgn

from batchmate.arena.analysis.analyst import Analyst
from batchmate.arena.analysis.games import MainLine
from batchmate.arena.analysis.judging.comparison import assess, best_line, is_mated, judge_move
from batchmate.arena.analysis.judging.good_moves import is_sacrifice
from batchmate.arena.analysis.review import BLUNDER, MISTAKE, ReviewStep, chances

# Multiples of the limit that the user gave.
QUICK, AT_TURNS, IN_DOUBT = 1 / 8, 1 / 2, 2
LEAST_SWING = 0.03  # Below the least loss that is marked, as a quick search is rough.
LEAST_DOUBT = 0.02
# A short search often sees only the start of a blunder's harm, and takes it for an inaccuracy.
SUSPECT_LOSS = 0.04


def judge_game(
    analyst: Analyst, pgn: chess.pgn.Game, on_position: Callable[[], None]
) -> list[ReviewStep]:
    """Calls `on_position` once on the way forward, and once for each move on the way back."""
    analyst.forget()
    line = MainLine(pgn)
    judge = GameJudge(analyst, line)
    for ply in range(len(line.moves) + 1):
        judge.search(ply, QUICK)
        on_position()
    for earliest in reversed(range(len(line.moves))):
        ply = earliest
        while ply >= earliest:
            ply = judge.advance(ply)
        on_position()
    return list(judge.steps.values())


class GameJudge:
    def __init__(self, analyst: Analyst, line: MainLine) -> None:
        self._analyst, self._line = analyst, line
        self._searched: dict[int, ReviewStep] = {}  # with no hindsight
        self._efforts: dict[int, float] = {}
        self._quick_losses: dict[int, float] = {}
        self.steps: dict[int, ReviewStep] = {}

    def search(self, ply: int, effort: float) -> None:
        goes_on = ply < len(self._line.moves)
        step = assess(self._analyst, self._line.game_at(ply), effort, goes_on=goes_on)
        self._searched[ply] = self.steps[ply] = step
        self._efforts[ply] = effort

    def advance(self, ply: int) -> int:
        """Judge the move at `ply`, or search on for it. Returns the ply to turn to next.

        A longer search of the position after it changes that one's worth, so its own move is
        judged again first. Efforts only rise, so this comes to an end.
        """
        if not self._line.moves[ply]:
            return ply - 1
        wanted = self._judge(ply)
        if wanted <= min(self._efforts[ply], self._efforts[ply + 1]):
            return ply - 1
        if self._efforts[ply] < wanted:
            self.search(ply, wanted)
        if self._efforts[ply + 1] < wanted:
            self.search(ply + 1, wanted)
            return min(ply + 1, len(self._line.moves) - 1)
        return ply

    def _judge(self, ply: int) -> float:
        """Returns the effort that the positions on both sides of the move deserve."""
        game, searched = self._line.game_at(ply), self._searched[ply]
        move, after = game.spell(self._line.moves[ply].uci()), self.steps[ply + 1].value
        effort = min(self._efforts[ply], self._efforts[ply + 1])
        best = best_line(searched)
        swing = chances(best) - (1 - chances(after))
        if effort == QUICK:
            self._quick_losses[ply] = max(swing, 0)
            allows_mate = (after.mate or 0) > 0 and not is_mated(best)
            if abs(swing) >= LEAST_SWING or allows_mate or is_sacrifice(game, move):
                return AT_TURNS
        step = self.steps[ply] = judge_move(self._analyst, game, searched, move, after, effort)
        if effort == AT_TURNS and _is_in_doubt(step.loss or 0, self._quick_losses.get(ply)):
            return IN_DOUBT
        return effort


def _is_in_doubt(loss: float, quick_loss: float | None) -> bool:
    """Whether it is near enough to a `?`, or would gain or lose one by changing as much again."""
    if SUSPECT_LOSS <= loss < MISTAKE.least_loss:
        return True
    doubt = max(abs(loss - (loss if quick_loss is None else quick_loss)), LEAST_DOUBT)
    return any(abs(loss - mark.least_loss) < doubt for mark in (MISTAKE, BLUNDER))
