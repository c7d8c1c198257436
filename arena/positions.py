"""Files with a position on each line: FEN lists and EPD."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import NamedTuple

from batchmate.board.game import START_FEN, Game
from batchmate.common.errors import PositionError

MAX_LINE_LENGTH = 1 << 20
STDIN = Path("-")


def numbered_lines(path: Path, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Blank lines, and those that start with #, are left out."""
    source = sys.stdin.fileno() if path == STDIN else path
    with open(source, encoding=encoding, errors="replace", closefd=path != STDIN) as file:
        for number, raw in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
            if len(raw) > MAX_LINE_LENGTH:
                raise on_line(path, number, f"a line may have at most {MAX_LINE_LENGTH} characters")
            if "\0" in raw:
                raise on_line(path, number, "this is UTF-16, or not text; save it as UTF-8")
            # Joining files leaves byte-order marks between them, and Windows's `copy` a Ctrl-Z.
            line = raw.strip("\ufeff\x1a").strip()
            if line and not line.startswith("#"):
                yield number, line


def on_line(path: Path, number: int, fault: object) -> PositionError:
    return PositionError(f"{'standard input' if path == STDIN else path}, line {number}: {fault}")


class Record(NamedTuple):
    fen: str
    moves: list[str]
    operations: str  # whatever follows, such as `bm e4; id "a";`

    def game(self, chess960: bool = False) -> Game:
        """Chess960 too if the castling rights call for it."""
        return Game(self.fen, self.moves, chess960=chess960 or is_chess960(self.fen))


def parse_record(line: str) -> Record:
    """A FEN with or without its counters, or `startpos`; then `moves ...` or EPD operations."""
    text, semicolon, tail = line.partition(";")
    words = list(dropwhile(lambda word: word.lower() in ("position", "fen"), text.split()))
    if words and words[0].lower() == "startpos":
        words[:1] = START_FEN.split()
    fields = list(takewhile(lambda word: word.lower() != "moves", words[:6]))
    fields[4:] = takewhile(str.isdecimal, fields[4:])
    fen, rest = " ".join(fields), words[len(fields) :]
    if rest and rest[0].lower() == "moves":
        return Record(fen, [move.lower() for move in rest[1:]], tail)
    return Record(fen, [], " ".join(rest) + semicolon + tail)


def is_chess960(fen: str) -> bool:
    """Whether the castling rights hold only with a king or rook off its usual square."""
    rights = _rights(fen)
    if set(rights) <= set("KQkq") and len(_rights(Game(fen).fen())) == len(rights):
        return False
    game = Game(fen, chess960=True)
    keeps_all = len(_rights(game.fen())) == len(rights)
    names_files = not set(rights) <= set("KQkq")
    return (keeps_all or names_files) and game.to_board().has_chess960_castling_rights()


def _rights(fen: str) -> str:
    return "".join(fen.split()[2:3]).strip("-")
