"""Reads positions, one a line: a FEN, an EPD record or `startpos`, and then maybe `moves ...`."""

from collections.abc import Iterator
from pathlib import Path

from batchmate.arena.positions import numbered_lines, on_line, split_record
from batchmate.board.game import Game
from batchmate.common.errors import PositionError


def read_games(path: Path, *, chess960: bool) -> Iterator[Game]:
    for number, line in numbered_lines(path):
        try:
            yield _parse(line, chess960)
        except PositionError as error:
            raise on_line(path, number, error) from None


def _parse(line: str, chess960: bool) -> Game:
    words = line.partition(";")[0].split()
    for keyword in ("position", "fen"):
        if words and words[0].lower() == keyword:
            del words[0]
    lowered = [word.lower() for word in words]
    end = lowered.index("moves") if "moves" in lowered else len(words)
    fen, moves = " ".join(words[:end]), lowered[end + 1 :]
    if lowered[:end] == ["startpos"]:
        return Game(None, moves, chess960=chess960)
    if ";" in line:  # An EPD record has operations, such as `bm e4;`, after its fields.
        fen, operations = split_record(fen)
        moves = [] if operations else moves
    return Game(fen, moves, chess960=chess960)
