"""Cutting PGN into games, and finding the words in them that python-chess would misread."""

import io
import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO, NamedTuple

from batchmate.common.errors import DataError

MAX_GAME_BYTES = 4 << 20
TAG = re.compile(r'\[\w+\s+"')
FIRST_MOVE = re.compile(r"1\.\s*[a-hN]")
GAME_END = re.compile(r"(?<![^\s})])(1-0|0-1|1/2-1/2|\*)\s*$")
NOT_MOVES = re.compile(r"\{[^}]*|;.*|^[%\[].*", re.MULTILINE)
WORD = re.compile(r"[\w♔-♟:-]+")
SQUARE = re.compile(r"[a-h][1-8]")
MOVE = re.compile(r"[\d-]*[KQRBNP]?[a-h]?[1-8]?[-x]?[a-h][1-8]")


class GameText(NamedTuple):
    offset: int
    size: int
    text: str
    is_last: bool = False


class LongGameError(DataError):
    def __init__(self, offset: int) -> None:
        super().__init__("a game is longer than 4 MiB")
        self.offset = offset


def split_games(binary: BinaryIO) -> Iterator[GameText]:
    """Drops blank lines inside a game, where python-chess would start a new one."""
    lines: list[str] = []
    start = offset = 0
    has_moves = has_ended = after_blank = False
    with io.TextIOWrapper(binary, "utf-8", "surrogateescape", newline="") as file:
        for raw in iter(partial(file.readline, MAX_GAME_BYTES), ""):
            line = raw.removeprefix("\ufeff").strip()
            starts_game = TAG.match(line) or (after_blank and FIRST_MOVE.match(line))
            if (has_moves and starts_game) or (has_ended and not line):
                yield GameText(start, offset - start, "\n".join(lines))
                lines, start, has_moves, has_ended = [], offset, False, False
            offset += len(raw.encode(errors="surrogateescape"))
            after_blank = not line
            if line:
                lines.append(line)
                has_moves |= not line.startswith(("[", "%", ";"))
                has_ended = bool(GAME_END.search(line[-20:]))
            if offset - start > MAX_GAME_BYTES:
                raise LongGameError(start)
    yield GameText(start, offset - start, "\n".join(lines), is_last=True)


def check_piece_letters(game: GameText) -> None:
    """python-chess passes over a letter that it does not know, and so reads Sf3 as a pawn move."""
    for word in WORD.findall(NOT_MOVES.sub(" ", game.text)):
        if SQUARE.search(word) and not MOVE.match(word):
            raise ValueError(f"{word[:20]!r} is not a move: the pieces are K, Q, R, B and N")
