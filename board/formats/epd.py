"""Reading files with a position on each line: FEN lists and EPD."""

import re
import sys
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from pathlib import Path
from typing import NamedTuple

from batchmate.board.game import START_FEN, Game
from batchmate.common.errors import PositionError
from batchmate.common.text import TextError, read_lines

STDIN = Path("-")
# Joining files leaves byte-order marks between them, and Windows's `copy` a Ctrl-Z. Some published
# suites have a NUL before each line ending.
PADDING = " \t\r\n\xa0\ufeff\x1a\0"
OPERATION = re.compile(r'([^\s;"]+)((?:"[^"]*"|[^;"])*)')
# Moves that lack their keyword. c0 to c9 are also the opcodes of comments.
STRAY_MOVES = re.compile(
    r'(?!c\d\s+(?:"|.*;))'
    r"(?:\d+\.(?!\d)|O-O|[KQRBN]?[a-h]?[1-8]?[-x]?[a-h][1-8]|(?i:move\b|(?:[a-h][1-8]){2}))"
)
# What a missing semicolon would otherwise hide in the text of another operation.
HIDDEN_OPCODE = re.compile(r"(?:^|\s)([bad]m|hmvc|fmvn)\s", re.IGNORECASE)


class EpdRecord(NamedTuple):
    game: Game
    operations: dict[str, str]  # by opcode in lower case, and without quotation marks


def read_positions(path: Path, *, chess960: bool = False) -> Iterator[Game]:
    for number, line in numbered_lines(path):
        try:
            yield parse_record(line, chess960=chess960).game
        except PositionError as error:
            raise on_line(path, number, error) from None


def numbered_lines(path: Path, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Blank lines, and those that start with #, are left out."""
    with open(sys.stdin.fileno() if path == STDIN else path, "rb", closefd=path != STDIN) as file:
        try:
            for line in read_lines(file, encoding):
                if (text := line.text.strip(PADDING).strip()) and not text.startswith("#"):
                    yield line.number, text
        except TextError as error:
            raise PositionError(f"{_name(path)}, {error}") from None


def on_line(path: Path, number: int, fault: object) -> PositionError:
    return PositionError(f"{_name(path)}, line {number}: {fault}")


def _name(path: Path) -> str:
    return "standard input" if path == STDIN else str(path)


def parse_record(line: str, *, chess960: bool = False) -> EpdRecord:
    """A FEN with or without its counters, or `startpos`; then `moves ...`, EPD operations or both.

    The game is Chess960 if that is asked for, or its castling rights call for it.
    """
    if "\0" in line:
        raise PositionError("this is not text, or is UTF-16 that lacks its byte-order mark")
    text, semicolon, tail = line.partition(";")
    words = list(dropwhile(lambda word: word.lower() in ("position", "fen"), text.split()))
    if words and words[0].lower() == "startpos":
        words[:1] = START_FEN.split()
    fields = list(takewhile(lambda word: word.lower() != "moves", words[:6]))
    fields[4:] = takewhile(str.isdecimal, fields[4:])
    rest, moves = words[len(fields) :], []
    if rest and rest[0].lower() == "moves":
        rest, moves = [], [move.lower() for move in rest[1:]]
    if len(fields) < 6 and rest and rest[0].lstrip("+-")[:1].isdecimal():
        raise PositionError(f"a FEN's counters are whole numbers, not {rest[0][:20]!r}")
    chess960 = chess960 or _is_chess960(" ".join(fields))
    operations = _parse_operations(" ".join(rest) + semicolon + tail)
    fen = " ".join(_with_counters(fields, operations))
    return EpdRecord(Game(fen, moves, chess960=chess960), operations)


def _parse_operations(text: str) -> dict[str, str]:
    if STRAY_MOVES.match(text):
        raise PositionError(f"{text[:20]!r} is no EPD operation; moves need the word `moves`")
    text = text.replace("“", '"').replace("”", '"').replace('\\"', "'")
    if text.count('"') % 2:
        raise PositionError("a quotation mark is not closed")
    operations: dict[str, str] = {}
    for opcode, operands in OPERATION.findall(text):
        if hidden := HIDDEN_OPCODE.search(re.sub(r'"[^"]*"', " ", operands)):
            raise PositionError(f"a semicolon is missing before {hidden[1]}")
        if opcode.count("/") == 7:
            raise PositionError("there are two positions on this line")
        earlier = operations.get(opcode.lower(), "")
        operations[opcode.lower()] = " ".join([earlier, operands.replace('"', "").strip()]).strip()
    return operations


def _with_counters(fields: list[str], operations: dict[str, str]) -> list[str]:
    counters = [*fields[4:], *["0", "1"][len(fields[4:]) :]]
    if len(fields) < 4 or not operations.keys() & {"hmvc", "fmvn"}:
        return fields
    for index, opcode in enumerate(("hmvc", "fmvn")):
        value = operations.get(opcode, counters[index])
        if not value.isdecimal():
            raise PositionError(f"{opcode} needs a number, not {value[:20]!r}")
        if counters[index] not in (value, str(index)):  # 0 and 1 are what a FEN has by default.
            raise PositionError(f"{opcode} is {value}, but the FEN says {counters[index]}")
        counters[index] = value
    return fields[:4] + counters


def _is_chess960(fen: str) -> bool:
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
