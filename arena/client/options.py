"""The options that an engine declares. It may ignore, without a word, a value that does not fit."""

import re
from typing import NamedTuple

from batchmate.common.errors import OptionError

DECLARATION = re.compile(r"^option\s+name\s+(.*?)\s+type\s+(\w+)(.*)", re.MULTILINE)
# Stockfish's spins take fractions, which its Skill Level uses.
NUMBER = r"[-+]?[0-9]+(?:\.[0-9]+)?"


class DeclaredOption(NamedTuple):
    name: str
    kind: str
    details: str

    def spell(self, value: str) -> str:
        """Return `value` as the engine spells it, or raise OptionError."""
        if choices := self._choices():
            for choice in choices:
                if choice.lower() == value.lower():
                    return choice
            raise OptionError(f"{self.name} is one of {', '.join(choices)}, not {value!r}")
        low, high = (re.search(rf"\s{end}\s+({NUMBER})", self.details) for end in ("min", "max"))
        if self.kind != "spin" or not (low and high):
            return value
        if re.fullmatch(NUMBER, value) and float(low[1]) <= float(value) <= float(high[1]):
            return value
        raise OptionError(f"{self.name} is a number from {low[1]} to {high[1]}, not {value!r}")

    def _choices(self) -> list[str]:
        if self.kind == "combo":
            return re.split(r"\s+var\s+", self.details.rstrip())[1:]
        return ["true", "false"] if self.kind == "check" else []


def declared_options(greeting: str) -> dict[str, DeclaredOption]:
    """By their names in lower case."""
    return {found[0].lower(): DeclaredOption(*found) for found in DECLARATION.findall(greeting)}
