"""A match's results so far, from the first engine's side."""

from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from batchmate.arena.match.statistics import Estimate, Sprt, estimate

FAULT_KEYS = {"time loss": "time_losses", "illegal move": "illegal_moves", "crash": "crashes"}


class PairResult(NamedTuple):
    """Two games from one opening. The first engine, number 0, is White in the first."""

    number: int
    half_points: list[int]  # the first engine's, in each game
    faults: list[tuple[int, str]]  # an engine's number, and what it did
    pgn: str


@dataclass
class Standing:
    sprt: Sprt | None = None
    pentanomial: list[int] = field(default_factory=lambda: [0] * 5)
    wins: int = 0
    draws: int = 0
    losses: int = 0
    faults: Counter[tuple[int, str]] = field(default_factory=Counter)

    def add(self, pair: PairResult) -> None:
        self.pentanomial[sum(pair.half_points)] += 1
        self.wins += pair.half_points.count(2)
        self.draws += pair.half_points.count(1)
        self.losses += pair.half_points.count(0)
        self.faults.update((engine, fault) for engine, fault in pair.faults)

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def score(self) -> float:
        return (self.wins + self.draws / 2) / self.games

    @property
    def estimate(self) -> Estimate:
        return estimate(self.pentanomial)

    @property
    def verdict(self) -> str | None:
        return self.sprt.verdict(self.pentanomial) if self.sprt and self.games else None

    def figures(self) -> dict[str, object]:
        elo, error, low, high, superiority = self.estimate
        figures: dict[str, object] = {
            "games": self.games,
            "wins": self.wins,
            "draws": self.draws,
            "losses": self.losses,
            "score": self.score,
            "elo": elo,
            "elo_error": error,
            "elo_interval": [low, high],
            "los": superiority,
            "pentanomial": self.pentanomial,
        }
        for fault, key in FAULT_KEYS.items():
            figures[key] = [self.faults[0, fault], self.faults[1, fault]]
        if self.sprt:
            llr = self.sprt.llr(self.pentanomial)
            figures |= {"llr": llr, "llr_bounds": self.sprt.bounds, "sprt": self.verdict}
        return figures

    def __str__(self) -> str:
        elo, error, *_ = self.estimate
        parts = [
            f"{self.games} games: +{self.wins} ={self.draws} -{self.losses} ({self.score:.1%})",
            f"Elo {elo:+.1f} " + ("(unbounded)" if error is None else f"+/- {error:.1f} (95%)"),
            f"pairs {self.pentanomial}",
        ]
        if self.sprt:
            lower, upper = self.sprt.bounds
            verdict = f"{self.verdict} accepted" if self.verdict else "undecided"
            llr = self.sprt.llr(self.pentanomial)
            parts.append(f"LLR {llr:.2f} ({lower:.2f}, {upper:.2f}) {verdict}")
        return ", ".join(parts)
