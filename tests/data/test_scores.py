import math

import chess
import chess.engine
import numpy as np
import pytest

import batchmate
from batchmate.data.scores import score_for, values_of
from batchmate.nn.score_curve import LogisticCurve, TangentCurve

CURVES = [LogisticCurve(), LogisticCurve(350), TangentCurve()]


def expected(scores, unit=100):
    return (1 + values_of(np.array(scores, np.int16), unit, LogisticCurve())) / 2


def test_ordinary_scores_follow_a_sigmoid():
    for centipawns in (-300, -50, 0, 120):
        assert expected([centipawns])[0] == pytest.approx(1 / (1 + math.exp(-centipawns / 200)))
    assert expected([361], unit=361) == pytest.approx(expected([100]))


def test_won_positions_stay_in_order_and_short_of_certainty():
    scores = [400, 900, 2000, 4000, 32000 - 41, 32000 - 9, 32000 - 1]
    assert (np.diff(expected(scores)) > 0.002).all()
    assert expected(scores).max() < 0.998
    assert expected([-each for each in scores]) == pytest.approx(1 - expected(scores), abs=1e-6)
    assert 0 < expected([-32768])[0] < 0.01


@pytest.mark.parametrize("curve", CURVES)
def test_a_score_that_was_learnt_comes_back_whole(curve):
    scores = [0, 1, -35, 299, 780, -1631, 4500]
    values = values_of(np.array(scores, np.int16), 100, curve)
    assert [score_for(float(q), 0, curve) for q in values] == scores
    assert (score_for(1, 3, curve), score_for(-1, -4, curve)) == (31997, -31996)


@pytest.mark.parametrize("curve", CURVES)
def test_a_tablebase_win_is_the_same_in_any_unit(curve):
    wins = [values_of(np.array([31600], np.int16), unit, curve)[0] for unit in (100, 2000)]
    assert wins[0] == wins[1] > 0.96


@pytest.mark.parametrize(
    ("fen", "least", "most"),
    [
        ("rnb1kbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1", 600, 1400),
        ("4k3/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQ - 0 1", 2000, 12800),
    ],
)
def test_the_engine_reports_a_large_lead_at_about_its_material(fen, least, most):
    with batchmate.Engine() as engine:
        info = engine.analyse(chess.Board(fen), chess.engine.Limit(nodes=100))
    assert least <= info["score"].white().score() <= most
