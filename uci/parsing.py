"""Reads the arguments of `go`, `position` and `setoption`."""

import math
import re
import reprlib
from dataclasses import dataclass
from typing import Any

from batchmate.common.errors import OptionError, PositionError
from batchmate.engine.limits import Limits

TIMES = {
    "wtime": "white_clock",
    "btime": "black_clock",
    "winc": "white_increment",
    "binc": "black_increment",
    "movetime": "move_time",
}
COUNTS = {"movestogo": "moves_to_go", "nodes": "nodes", "depth": "depth", "mate": "mate"}
GO_WORDS = {*TIMES, *COUNTS, "infinite", "ponder", "searchmoves"}
SETOPTION = re.compile(r"name\s+(.+?)(?:\s+value(?:\s+(.*))?)?", re.IGNORECASE | re.DOTALL)
MAX_SETOPTION_LENGTH = 8192


@dataclass(frozen=True)
class Go:
    limits: Limits
    ponder: bool
    infinite: bool
    faults: tuple[str, ...]


def parse_go(text: str) -> Go:
    """Never fails, as every `go` is owed a `bestmove`. What makes no sense is in `faults`."""
    arguments: dict[str, list[str]] = {"": []}
    values = arguments[""]
    for word in text.lower().split():
        if word in GO_WORDS:
            values = arguments[word] = []
        else:
            values.append(word)

    fields: dict[str, Any] = {"root_moves": tuple(arguments.pop("searchmoves", ())) or None}
    faults = []
    for word, values in arguments.items():
        if word in TIMES or word in COUNTS:
            number = parse_number(values.pop(0) if values else "")
            if number is None:
                faults.append(f"{word} needs a number")
            elif word in TIMES:
                fields[TIMES[word]] = number / 1000
            else:
                fields[COUNTS[word]] = int(number)
        if values:
            faults.append(f"unknown word {reprlib.repr(values[0])}")

    infinite, ponder = "infinite" in arguments, "ponder" in arguments
    if not infinite and not Limits(**fields).is_bounded:
        if faults:
            fields["nodes"] = 1  # A limit was meant, so the client may never send `stop`.
        elif ponder:
            fields["move_time"] = 0  # With no clock, `ponderhit` asks for the move.
        else:
            infinite = True
    return Go(Limits(**fields, analysis=infinite), ponder, infinite, tuple(faults))


def parse_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def parse_position(text: str) -> tuple[str | None, list[str]]:
    """The FEN, or None for the start position, and the moves."""
    words = text.split()
    lowered = [word.lower() for word in words]
    end = lowered.index("moves") if "moves" in lowered else len(words)
    if lowered[:end] == ["startpos"]:
        return None, words[end + 1 :]
    if lowered[:1] == ["fen"]:
        return " ".join(words[1:end]), words[end + 1 :]
    raise PositionError("position needs `startpos` or `fen FEN`, and then may have `moves ...`")


def parse_setoption(text: str) -> tuple[str, str]:
    if len(text) > MAX_SETOPTION_LENGTH:
        raise OptionError(f"setoption may be at most {MAX_SETOPTION_LENGTH} characters long")
    if not (match := SETOPTION.fullmatch(text)):
        raise OptionError("setoption needs `name NAME value VALUE`")
    value = match[2] or ""
    if value.count('"') == 2 and value[0] == value[-1] == '"':  # as Windows copies a path
        value = value[1:-1]
    return match[1], "" if value.lower() == "<empty>" else value
