"""What a player may spend on its moves, and its clock."""

import re
from dataclasses import dataclass
from typing import Self

from batchmate.common.errors import OptionError

SECONDS = r"(?:\d{1,7}(?:\.\d*)?|\.\d+)"
TIME_CONTROL = re.compile(rf"(?:(\d{{1,4}})/)?(?:(\d{{1,5}}):)?({SECONDS})(?:\+({SECONDS}))?")
SEARCH_LIMITS = ("nodes", "depth", "movetime")


@dataclass(frozen=True)
class TimeControl:
    seconds: float
    increment: float = 0.0
    moves: int = 0  # after which `seconds` are added again; 0 for never

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read [MOVES/][MINUTES:]SECONDS[+INCREMENT]."""
        if found := TIME_CONTROL.fullmatch(text.strip()):
            moves, minutes, seconds, increment = (float(part or 0) for part in found.groups())
            if minutes or seconds:
                return cls(60 * minutes + seconds, increment, int(moves))
        raise OptionError(f"a time control is like 10+0.1 or 40/60, in seconds, not {text!r}")

    def __str__(self) -> str:
        period = f"{self.moves}/" if self.moves else ""
        return f"{period}{self.seconds:g}" + (f"+{self.increment:g}" if self.increment else "")


@dataclass(frozen=True)
class MoveLimit:
    """Any of these together; the engine stops at the first that it reaches."""

    tc: TimeControl | None = None
    nodes: int | None = None
    depth: int | None = None
    movetime: int | None = None  # milliseconds

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a list such as `tc=10+0.1,nodes=800`."""
        tc, numbers = None, {}
        for item in text.split(","):
            name, _, value = (part.strip() for part in item.lower().partition("="))
            if name == "tc":
                tc = TimeControl.parse(value)
            elif name in SEARCH_LIMITS and re.fullmatch(r"[1-9][0-9]{0,14}", value):
                numbers[name] = int(value)
            else:
                raise OptionError(f"a limit is tc=, nodes=, depth= or movetime=, not {item!r}")
        return cls(tc, **numbers)

    def __str__(self) -> str:
        """Jobs record this text, and go on only if it is the same."""
        return f"{self.tc or ''} {self.search_words()}".strip()

    def search_words(self) -> str:
        """The arguments of `go`, but for the clocks."""
        given = ((name, getattr(self, name)) for name in SEARCH_LIMITS)
        return " ".join(f"{name} {value}" for name, value in given if value)


class Clock:
    def __init__(self, control: TimeControl) -> None:
        self.control = control
        self.remaining = control.seconds
        self.moves_to_go = control.moves

    def spend(self, seconds: float) -> None:
        self.remaining = max(self.remaining - seconds, 0) + self.control.increment
        if self.control.moves:
            self.moves_to_go -= 1
            if not self.moves_to_go:
                self.remaining += self.control.seconds
                self.moves_to_go = self.control.moves


def clock_words(white: Clock, black: Clock, mover: Clock) -> str:
    words = f"wtime {milliseconds(white.remaining)} btime {milliseconds(black.remaining)}"
    if white.control.increment or black.control.increment:
        words += f" winc {round(white.control.increment * 1000)}"
        words += f" binc {round(black.control.increment * 1000)}"
    return f"{words} movestogo {mover.moves_to_go}" if mover.moves_to_go else words


def milliseconds(seconds: float) -> int:
    return max(int(seconds * 1000), 1)  # To Stockfish, a clock of 0 means no limit.
