"""Reads positions, one a line: a FEN, an EPD record or `startpos`, and then maybe `moves ...`."""

import re
from collections.abc import Iterator
from pathlib import Path

from batchmate.arena.positions import numbered_lines, on_line, parse_record
from batchmate.board.game import Game
from batchmate.common.errors import PositionError

OPERATION = re.compile(r"$|(?:[abd]m|id)\s", re.IGNORECASE)


def read_games(path: Path, *, chess960: bool) -> Iterator[Game]:
    for number, line in numbered_lines(path):
        try:
            yield _parse(line, chess960)
        except PositionError as error:
            raise on_line(path, number, error) from None


def _parse(line: str, chess960: bool) -> Game:
    fen, moves, operations = parse_record(line)
    if ";" not in line and not OPERATION.match(operations):
        fen = f"{fen} {operations}"  # To be refused: it may be moves that lack their keyword.
    return Game(fen, moves, chess960=chess960)
