"""Opening books for matches and for labelling: PGN games, or EPD or FEN lines."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

import chess

from batchmate.board.formats.epd import read_positions
from batchmate.board.formats.pgn import first_position, parse_game
from batchmate.board.formats.pgn_text import GameText, split_games
from batchmate.board.game import START_FEN, Game
from batchmate.common.errors import DataError, PositionError
from batchmate.common.text import TextError

MAX_BOOK_BYTES = 1 << 30
RANDOM_PLIES = 4


class Opening(NamedTuple):
    fen: str = START_FEN
    moves: tuple[str, ...] = ()
    chess960: bool = False

    def game(self) -> Game:
        return Game(self.fen, self.moves, chess960=self.chess960)


@dataclass(frozen=True)
class OpeningSettings:
    """Where a match's pairs of games begin: in a book, or after a few random moves."""

    book: Path | None = None
    plies: int | None = None  # by default the whole of a book's game, or RANDOM_PLIES
    chess960: bool = False
    shuffle: bool = False
    seed: int = 0

    def load(self) -> Callable[[int], Opening]:
        """Return a function from a pair's number to its opening. A short book is used again."""
        if self.book is None:
            return self._invent
        openings = read_openings(self.book, chess960=self.chess960, plies=self.plies)
        if self.shuffle:
            Random(self.seed).shuffle(openings)
        return lambda number: openings[number % len(openings)]

    def _invent(self, number: int) -> Opening:
        random = Random(f"{self.seed}/{number}")
        fen = START_FEN
        if self.chess960:
            fen = chess.Board.from_chess960_pos(random.randrange(960)).shredder_fen()
        game, moves = Game(fen, chess960=self.chess960), []
        for _ in range(RANDOM_PLIES if self.plies is None else self.plies):
            if quiet := [move for move in game.legal_moves() if is_quiet(game, move)]:
                moves.append(random.choice(quiet))
                game.push(moves[-1])
        return Opening(fen, tuple(moves), self.chess960)


def is_quiet(game: Game, move: str) -> bool:
    """Whether the game goes on after `move`, with no check given and nothing to be won at once."""
    after = game.copy()
    after.push(move)
    if after.in_check or after.ending():
        return False
    return all(after.exchange_value(reply) <= 0 for reply in after.legal_moves())


def read_openings(path: Path, *, chess960: bool = False, plies: int | None = None) -> list[Opening]:
    """Read a book, keeping at most `plies` moves of each game. Finished games are left out.

    An opening is Chess960 if `chess960` is set, or its Variant tag or its castling rights say so.
    """
    if path.stat().st_size > MAX_BOOK_BYTES:
        raise DataError(f"{path} is over the limit of 1 GiB for an opening book")
    if path.suffix.lower() not in (".pgn", ".epd", ".fen", ".txt"):
        raise DataError(f"{path}: an opening book is a .pgn, .epd, .fen or .txt file")
    is_pgn = path.name.lower().endswith((".pgn", ".pgn.txt"))  # Notepad adds that.
    found = from_games(path, chess960, plies) if is_pgn else from_positions(path, chess960)
    try:
        openings = [opening for opening in found if not opening.game().ending()]
    except PositionError as error:
        raise DataError(str(error)) from None
    except TextError as error:
        raise DataError(f"{path}: {error}") from None
    if not openings:
        raise DataError(f"{path} holds no opening that can be played on")
    return openings


def from_positions(path: Path, chess960: bool) -> Iterator[Opening]:
    for game in read_positions(path, chess960=chess960):
        yield Opening(game.fen(), (), game.chess960)


def from_games(path: Path, chess960: bool, plies: int | None) -> Iterator[Opening]:
    with path.open("rb") as file:
        for number, written in enumerate(split_games(file), 1):
            try:
                opening = from_pgn(written, chess960, plies)
            except ValueError as error:
                raise PositionError(f"{path}: game {number}: {error}") from None
            if opening:
                yield opening


def from_pgn(written: GameText, chess960: bool, plies: int | None) -> Opening | None:
    """None for a game that has neither moves nor a position of its own."""
    record = parse_game(written, chess960=chess960)
    game = first_position(record)
    fen, moves = game.fen(), []
    if not record.variations and fen == Game(chess960=game.chess960).fen():
        return None
    for move in itertools.takewhile(bool, itertools.islice(record.mainline_moves(), plies)):
        moves.append(game.spell(move.uci()))  # Up to a null move.
        game.push(moves[-1])
    return Opening(fen, tuple(moves), game.chess960)
