import random

import pytest

from batchmate.arena.match.statistics import Sprt, estimate, score_of
from batchmate.common.errors import OptionError


# Printed by fastchess 1.8.2 with `-sprt model=logistic`.
@pytest.mark.parametrize(
    ("counts", "bounds", "elo", "error", "superiority", "llr"),
    [
        ([6, 1, 18, 1, 14], (0, 25), 70.44, 78.57, 0.9671, 0.93),
        ([27, 0, 3, 0, 0], (0, 10), -511.50, None, 0, -0.88),
        ([0, 0, 24, 0, 0], (-5, 5), 0, None, None, 0),
    ],
)
def test_figures_are_those_of_fastchess(counts, bounds, elo, error, superiority, llr):
    found = estimate(counts)
    assert (found.elo, found.error) == pytest.approx((elo, error), abs=0.005)
    assert found.superiority == pytest.approx(superiority, abs=0.00005)
    assert Sprt(*bounds).llr(counts) == pytest.approx(llr, abs=0.005)
    assert Sprt(*bounds).bounds == pytest.approx((-2.94, 2.94), abs=0.005)


def test_a_clean_sweep_is_finite_and_has_no_interval():
    assert estimate([0, 0, 0, 0, 5]) == (pytest.approx(511.5, abs=0.01), None, None, None, None)


@pytest.mark.parametrize(("true_elo", "right"), [(0, "H0"), (80, "H1")])
def test_the_sprt_keeps_its_error_rates(true_elo, right):
    dice, sprt, wrong = random.Random(1), Sprt(0, 80), 0
    chances = (0.8 - score_of(true_elo), 0.4, score_of(true_elo) - 0.2)
    for _ in range(100):
        counts = [0] * 5
        while not (verdict := sprt.verdict(counts)):
            for _ in range(5):
                counts[sum(dice.choices(range(3), chances, k=2))] += 1
        wrong += verdict != right
    assert wrong <= 9


@pytest.mark.parametrize("arguments", [(5, 5), (0, float("nan")), (0, 5, 0), (0, 5, 0.05, 0.6)])
def test_a_senseless_sprt_is_refused(arguments):
    with pytest.raises(OptionError):
        Sprt(*arguments)
