"""Which entries the reader passes over."""

from dataclasses import dataclass

from batchmate.common.errors import OptionError


@dataclass(frozen=True, kw_only=True)
class Filters:
    """Each says what to skip."""

    marked: bool = True  # entries with the skip marker, or with no move
    filler: bool = False  # a score of 0 after a clear one, in a game that was won
    early_plies: int = 0  # entries whose ply is less than this
    random: float = 0.0  # this share of entries
    captures: bool = False  # entries whose move takes a piece, other than en passant
    checks: bool = False  # entries whose mover is in check

    def __post_init__(self) -> None:
        if not 0 <= self.random < 1:
            raise OptionError(f"the share skipped at random must be below 1, got {self.random}")
        if not 0 <= self.early_plies <= 65535:
            raise OptionError(f"early_plies must be from 0 to 65535, got {self.early_plies}")
