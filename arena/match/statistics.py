"""Elo and the sequential test, from pairs of games that share an opening.

`counts` is pentanomial: how many pairs gave the first engine 0, 1/2, 1, 3/2 and 2 points. The two
games of a pair are not independent, so counting games singly would misjudge the interval.
See Van den Bergh, "The generalized likelihood ratio for the expectation value of a multinomial
distribution".
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal, NamedTuple

from batchmate.common.errors import OptionError

PAIR_SCORES = (0.0, 0.25, 0.5, 0.75, 1.0)
Z_95 = NormalDist().inv_cdf(0.975)
UNSEEN_COUNT = 1e-3  # An outcome not yet seen must stay possible under either hypothesis.
MAX_SPRT_ELO = 1000


class Estimate(NamedTuple):
    """All but `elo` are None when the pairs do not bound them."""

    elo: float
    error: float | None  # half the width of the 95% interval
    low: float | None
    high: float | None
    superiority: float | None  # the likelihood that the first engine is the stronger


def elo_of(score: float) -> float:
    return 400 * math.log10(score / (1 - score))


def score_of(elo: float) -> float:
    return 1 / (1 + 10 ** (-elo / 400))


def estimate(counts: Sequence[int]) -> Estimate:
    """A clean sweep has no finite Elo, so it is rated as if one game had been drawn."""
    pairs = sum(counts)
    mean = sum(count * score for count, score in zip(counts, PAIR_SCORES, strict=True)) / pairs
    squares = sum(n * (score - mean) ** 2 for n, score in zip(counts, PAIR_SCORES, strict=True))
    half_point = 0.25 / pairs
    elo = elo_of(min(max(mean, half_point), 1 - half_point))
    if not squares:
        return Estimate(elo, None, None, None, None)
    spread = math.sqrt(squares) / pairs
    bounds = (mean - Z_95 * spread, mean + Z_95 * spread)
    low, high = (elo_of(bound) if 0 < bound < 1 else None for bound in bounds)
    error = None if low is None or high is None else (high - low) / 2
    return Estimate(elo, error, low, high, NormalDist(0.5, spread).cdf(mean))


@dataclass(frozen=True)
class Sprt:
    """Tests H0, that the first engine leads by `elo0`, against H1, by `elo1` (logistic Elo)."""

    elo0: float
    elo1: float
    alpha: float = 0.05  # the chance of accepting H1 when H0 holds
    beta: float = 0.05  # and the other way round

    def __post_init__(self) -> None:
        if not -MAX_SPRT_ELO <= self.elo0 < self.elo1 <= MAX_SPRT_ELO:
            raise OptionError(f"an SPRT needs ELO0 below ELO1, both within {MAX_SPRT_ELO} of 0")
        if not (0 < self.alpha < 0.5 and 0 < self.beta < 0.5):
            raise OptionError("an SPRT's error rates lie between 0 and 0.5")

    @property
    def bounds(self) -> tuple[float, float]:
        return math.log(self.beta / (1 - self.alpha)), math.log((1 - self.beta) / self.alpha)

    def llr(self, counts: Sequence[int]) -> float:
        """The log of how much likelier `counts` are under H1 than under H0."""
        weights = [count or UNSEEN_COUNT for count in counts]
        h0, h1 = (log_likelihood(weights, score_of(elo)) for elo in (self.elo0, self.elo1))
        return h1 - h0

    def verdict(self, counts: Sequence[int]) -> Literal["H0", "H1"] | None:
        llr, (lower, upper) = self.llr(counts), self.bounds
        return "H0" if llr <= lower else "H1" if llr >= upper else None


def log_likelihood(weights: Sequence[float], mean: float) -> float:
    """Up to a constant, that of the likeliest distribution whose expected score is `mean`.

    Its probabilities are those observed over 1 + tilt * (score - mean). Bisection finds the tilt.
    """
    terms = [(weight, score - mean) for weight, score in zip(weights, PAIR_SCORES, strict=True)]
    low, high = -1 / (1 - mean), 1 / mean
    for _ in range(45):
        tilt = (low + high) / 2
        if sum(weight * gap / (1 + tilt * gap) for weight, gap in terms) > 0:
            low = tilt
        else:
            high = tilt
    return -sum(weight * math.log1p(tilt * gap) for weight, gap in terms)
