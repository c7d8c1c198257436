"""Opening books for matches and for labelling: PGN games, or EPD or FEN lines."""

import io
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple

import chess.pgn

from batchmate.arena.positions import Record, numbered_lines, on_line, parse_record
from batchmate.board.game import START_FEN, Game
from batchmate.common.errors import DataError, PositionError
from batchmate.common.pgn_text import GameText, LongGameError, check_text, split_games

MAX_BOOK_BYTES = 1 << 30
RANDOM_PLIES = 4


class Opening(NamedTuple):
    fen: str = START_FEN
    moves: tuple[str, ...] = ()
    chess960: bool = False

    def game(self) -> Game:
        return Game(self.fen, self.moves, chess960=self.chess960)


@dataclass(frozen=True)
class OpeningPlan:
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
    found = read_games(path, chess960, plies) if is_pgn else read_positions(path, chess960)
    try:
        openings = [opening for opening in found if not opening.game().ending()]
    except PositionError as error:
        raise DataError(str(error)) from None
    except LongGameError as error:
        raise DataError(f"{path}: {error}") from None
    if not openings:
        raise DataError(f"{path} holds no opening that can be played on, in UTF-8 or Latin-1")
    return openings


def read_positions(path: Path, chess960: bool) -> Iterator[Opening]:
    for number, line in numbered_lines(path):
        try:
            game = parse_record(line).game(chess960)
        except PositionError as error:
            raise on_line(path, number, error) from None
        yield Opening(game.fen(), (), game.chess960)


def read_games(path: Path, chess960: bool, plies: int | None) -> Iterator[Opening]:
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
    check_text(written)
    board = chess.pgn.read_game(io.StringIO(written.text), Visitor=lambda: MainLine(chess960))
    if board is None:
        return None
    if board.uci_variant != "chess":
        raise ValueError(f"{board.uci_variant} is not chess or Chess960")
    game = Record(board.root().fen(shredder=board.chess960), [], "").game(board.chess960)
    fen, moves = game.fen(), []
    if not board.move_stack and fen == Game(chess960=game.chess960).fen():
        return None
    for move in itertools.takewhile(bool, board.move_stack[:plies]):  # Up to a null move.
        moves.append(game.spell(move.uci()))
        game.push(moves[-1])
    return Opening(fen, tuple(moves), game.chess960)


class MainLine(chess.pgn.BoardBuilder):
    """Gives a game's last position, with its moves, and raises on a bad one."""

    def __init__(self, chess960: bool) -> None:
        self.chess960 = chess960

    def visit_board(self, board: chess.Board) -> None:
        board.chess960 |= self.chess960
        super().visit_board(board)
