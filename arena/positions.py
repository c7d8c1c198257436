"""Files with a position on each line: FEN lists and EPD."""

import re
import sys
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path

from batchmate.board.game import Game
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
            # Files that are joined end to end can have a byte-order mark before any line.
            line = raw.removeprefix("\ufeff").strip()
            if line and not line.startswith("#"):
                yield number, line


def on_line(path: Path, number: int, fault: object) -> PositionError:
    return PositionError(f"{'standard input' if path == STDIN else path}, line {number}: {fault}")


def split_record(line: str) -> tuple[str, str]:
    """The FEN, with as many counters as it has, and the EPD operations after it."""
    fields = line.partition(";")[0].split()[:6]
    fields[4:] = takewhile(str.isdecimal, fields[4:])
    return " ".join(fields), re.sub(r"\s*[^\s;]+", "", line, count=len(fields)) if fields else line


def game_from_fen(fen: str, chess960: bool) -> Game:
    """It is Chess960 too if only that reading keeps all of its castling rights."""
    game = Game(fen, chess960=chess960)
    if _count_rights(game.fen()) < _count_rights(fen):
        other = Game(fen, chess960=True)
        return other if _count_rights(other.fen()) == _count_rights(fen) else game
    return game


def _count_rights(fen: str) -> int:
    return len("".join(fen.split()[2:3]).strip("-"))
