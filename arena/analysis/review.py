"""Judging each move of a game by the winning chances that it gave away.

A side's chances are its expected score: wins plus half of the draws.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import fmean
from typing import NamedTuple

import chess.pgn

from batchmate.arena.analysis.analyst import Analyst
from batchmate.arena.analysis.games import walk
from batchmate.board.game import Game
from batchmate.engine.report import STALEMATED, Variation

FAVOURITES = 3
MIN_FAVOURITE_SHARE = 0.02  # With fewer of the visits, a move's score is hardly more than a guess.
HALF_ACCURACY_LOSS = 0.15
LINE_PLIES = 10  # of a line that is shown, unless it mates


class Mark(NamedTuple):
    name: str
    plural: str
    symbol: str
    nag: int
    least_loss: float


MARKS = (
    Mark("inaccuracy", "inaccuracies", "?!", chess.pgn.NAG_DUBIOUS_MOVE, 0.05),
    Mark("mistake", "mistakes", "?", chess.pgn.NAG_MISTAKE, 0.10),
    Mark("blunder", "blunders", "??", chess.pgn.NAG_BLUNDER, 0.15),
)


class Favourite(NamedTuple):
    line: Variation
    share: float  # of the visits


@dataclass
class Step:
    """A position, seen by the side to move, and the move that was played in it."""

    white_to_move: bool
    value: Variation
    favourites: list[Favourite]
    loss: float | None = None  # None where there was no move, or no choice

    @property
    def mark(self) -> Mark | None:
        return next((mark for mark in MARKS[::-1] if (self.loss or 0) >= mark.least_loss), None)


@dataclass(frozen=True)
class Review:
    number: int
    sheet: chess.pgn.Game
    steps: list[Step]  # one more than there are moves

    def figures(self) -> dict[str, object]:
        return {
            "number": self.number,
            "result": self.sheet.headers["Result"],
            "white": self.side(chess.WHITE),
            "black": self.side(chess.BLACK),
        }

    def side(self, color: chess.Color) -> dict[str, object]:
        own = [step for step in self.steps if step.white_to_move == color]
        losses = [step.loss for step in own if step.loss is not None]
        return {
            "name": readable(self.sheet.headers["White" if color else "Black"]),
            "accuracy": round(accuracy(fmean(losses)), 1) if losses else None,
            **{mark.plural: sum(step.mark == mark for step in own) for mark in MARKS},
        }


def readable(text: str) -> str:
    """Bytes that were not in the file's encoding become U+FFFD."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def accuracy(mean_loss: float) -> float:
    return 100 * float(0.5 ** (mean_loss / HALF_ACCURACY_LOSS))


def chances(line: Variation) -> float:
    return (line.wdl[0] + line.wdl[1] / 2) / 1000


def shown_moves(line: Variation) -> tuple[str, ...]:
    return line.pv if line.mate else line.pv[:LINE_PLIES]


def review_game(
    analyst: Analyst, number: int, sheet: chess.pgn.Game, on_position: Callable[[], None]
) -> Review:
    analyst.forget()
    moves = list(sheet.mainline_moves())
    games, steps = [], []
    for ply, game in enumerate(walk(sheet)):
        games.append(game)
        steps.append(_assess(analyst, game, goes_on=ply < len(moves)))
        on_position()
    # Backwards, as judging a move may correct the value by which the move before it is judged.
    for ply in reversed(range(len(moves))):
        if moves[ply]:
            game = games[ply]
            game.pop()
            played = _seen_before(game.spell(moves[ply].uci()), steps[ply + 1].value)
            _judge(analyst, game, steps[ply], played)
    return Review(number, sheet, steps)


def _assess(analyst: Analyst, game: Game, *, goes_on: bool) -> Step:
    """Players may play on in a position where a draw could be claimed."""
    if not goes_on and game.ending() not in (None, "checkmate"):
        return Step(game.white_to_move, STALEMATED, [])
    report = analyst.search(game, FAVOURITES)
    visits = max(sum(line.visits for line in report.lines), 1)
    shares = [line.visits / visits for line in report.lines]
    favourites = [
        Favourite(line, share)
        for rank, (line, share) in enumerate(zip(report.variations, shares, strict=False))
        if rank == 0 or share >= MIN_FAVOURITE_SHARE
    ]
    return Step(game.white_to_move, report.variations[0], favourites)


def _judge(analyst: Analyst, game: Game, step: Step, played: Variation) -> None:
    if len(game.legal_moves()) == 1:
        return
    best = step.value.pv[0]
    step.loss = 0.0 if played.pv[0] == best else _shortfall(played, step.value)
    if not step.mark or step.value.mate:
        return
    # The played move has had a whole search of its own, which may have found trouble that the
    # favourite shares. So the favourite gets one too before a move is blamed.
    after = game.copy()
    after.push(best)
    better = _seen_before(best, _assess(analyst, after, goes_on=False).value)
    step.favourites[0] = step.favourites[0]._replace(line=better)
    step.value = max(better, played, key=chances)
    step.loss = _shortfall(played, better)


def _shortfall(played: Variation, best: Variation) -> float:
    return max(round(chances(best) - chances(played), 4), 0.0)


def _seen_before(move: str, reply: Variation) -> Variation:
    """The line that starts with `move`, from the value of the position that it leads to."""
    win, draw, loss = reply.wdl
    mate = None if reply.mate is None else -reply.mate + (reply.mate <= 0)
    pv = (move, *reply.pv)
    return replace(reply, pv=pv, centipawns=-reply.centipawns, wdl=(loss, draw, win), mate=mate)
