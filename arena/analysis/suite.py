"""Reading an EPD test suite: `bm`, `am`, `dm`, and the points of the Strategic Test Suite."""

import re
import reprlib
from dataclasses import dataclass
from pathlib import Path

import chess

from batchmate.board.formats.epd import numbered_lines, on_line, parse_record
from batchmate.board.game import Game

MOVE_POINTS = re.compile(
    r"(?:^|[\s,])((?:[KQRBN]?[a-h]?[1-8]?x?[a-h][1-8](?:=?[QRBN])?|O-O(?:-O)?)[+#]?)=(\d{1,6})\b"
)
MATE_DISTANCE = re.compile(r"[-+]?[1-9]\d{0,3}")


@dataclass(frozen=True)
class Problem:
    """Moves are UCI text, as `game` spells them."""

    name: str
    game: Game
    best: tuple[str, ...]
    avoid: tuple[str, ...]
    mate: int | None  # in moves; negative if the mover is mated
    points: dict[str, int]

    @property
    def is_test(self) -> bool:
        return bool(self.best or self.avoid or self.mate or self.points)


def read_suite(path: Path, encoding: str | None = None) -> tuple[list[Problem], list[str]]:
    """The problems, and what is wrong with each line that cannot be read."""
    problems, faults = [], []
    for number, line in numbered_lines(path, encoding):
        try:
            problems.append(parse_problem(line, f"line {number}"))
        except ValueError as error:
            faults.append(str(on_line(path, number, error)))
    return problems, faults


def parse_problem(line: str, default_name: str) -> Problem:
    game, operations = parse_record(line)
    if not game.legal_moves():
        raise ValueError("there is no legal move")
    if operations.get("bm", "").startswith("#"):  # As matetrack and ChestUCI write it.
        operations["dm"] = operations.pop("bm")[1:]
    for opcode in ("bm", "am"):
        if operations.get(opcode) == "":
            raise ValueError(f"{opcode} needs a move")
    board = game.to_board()
    return Problem(
        " ".join(operations.get("id", "").split()) or default_name,
        game,
        _moves(board, operations.get("bm", "")),
        _moves(board, operations.get("am", "")),
        _mate(operations["dm"]) if "dm" in operations else None,
        _points(board, operations),
    )


def _moves(board: chess.Board, text: str) -> tuple[str, ...]:
    moves = [board.parse_san(word.rstrip("!?")) for word in text.replace(",", " ").split()]
    if not all(moves):
        raise ValueError("a null move is no answer")
    return tuple(board.uci(move) for move in moves)


def _mate(text: str) -> int:
    if not MATE_DISTANCE.fullmatch(text):
        raise ValueError(f"dm needs a number of moves, not {reprlib.repr(text)}")
    return int(text)


def _points(board: chess.Board, operations: dict[str, str]) -> dict[str, int]:
    """From `c9 "f4f5 d4f2"; c8 "10 3"`, or in older files `c0 "f5=10, Bf2=3"`."""
    points = operations.get("c8", "").split()
    moves = operations.get("c9") or operations.get("c7", "")
    if not (points and moves and all(map(str.isdecimal, points))):
        pairs = MOVE_POINTS.findall(operations.get("c0", ""))
        moves, points = " ".join(move for move, _ in pairs), [worth for _, worth in pairs]
    if len(moves.split()) != len(points):
        raise ValueError("c8 does not give points for each move")
    return dict(zip(_moves(board, moves), map(int, points), strict=True))
