"""Reads positions, one a line: a FEN, an EPD record or `startpos`, and then maybe `moves ...`."""

import sys
from collections.abc import Iterator
from functools import partial
from itertools import takewhile
from pathlib import Path

from batchmate.board.game import Game
from batchmate.common.errors import PositionError

MAX_LINE_LENGTH = 1 << 20
STDIN = Path("-")


def read_games(path: Path, *, chess960: bool) -> Iterator[Game]:
    """Blank lines, and those that start with #, are skipped."""
    name = "standard input" if path == STDIN else path
    source = sys.stdin.fileno() if path == STDIN else path
    with open(source, encoding="utf-8-sig", errors="replace", closefd=path != STDIN) as file:
        for number, line in enumerate(iter(partial(file.readline, MAX_LINE_LENGTH + 1), ""), 1):
            try:
                if len(line) > MAX_LINE_LENGTH:
                    raise PositionError(f"a line may have at most {MAX_LINE_LENGTH} characters")
                if line.strip() and not line.lstrip().startswith("#"):
                    yield _parse(line, chess960)
            except PositionError as error:
                raise PositionError(f"{name}, line {number}: {error}") from None


def _parse(line: str, chess960: bool) -> Game:
    words = line.partition(";")[0].split()
    for keyword in ("position", "fen"):
        if words and words[0].lower() == keyword:
            del words[0]
    lowered = [word.lower() for word in words]
    end = lowered.index("moves") if "moves" in lowered else len(words)
    fields, moves = words[:end], lowered[end + 1 :]
    if lowered[:end] == ["startpos"]:
        return Game(None, moves, chess960=chess960)
    if ";" in line:  # An EPD record has operations, such as `bm e4;`, after its fields.
        fields[4:] = takewhile(str.isdecimal, fields[4:])
    return Game(" ".join(fields), moves, chess960=chess960)
