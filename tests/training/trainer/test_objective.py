import math

import numpy as np
import pytest
import torch

from batchmate.training.scores import expected_scores
from batchmate.training.trainer.history import has_stalled
from batchmate.training.trainer.objective import measure


def expected(scores, unit=100, scale=200):
    return expected_scores(np.array(scores, np.int16), np.float32(unit), scale)


def test_ordinary_scores_follow_the_engines_curve():
    for centipawns in (-300, -50, 0, 120):
        assert expected([centipawns])[0] == pytest.approx(1 / (1 + math.exp(-centipawns / 200)))
    assert expected([361], unit=361) == pytest.approx(expected([100]))


def test_won_positions_stay_in_order_and_short_of_certainty():
    scores = [400, 900, 2000, 4000, 32000 - 41, 32000 - 9, 32000 - 1]
    assert (np.diff(expected(scores)) > 0.002).all()
    assert expected(scores).max() < 0.998
    assert expected([-each for each in scores]) == pytest.approx(1 - expected(scores), abs=1e-6)
    assert 0 < expected([-32768])[0] < 0.01


@pytest.mark.parametrize(("blend", "result", "q", "draw"), [(1, 0, 0.6, 0.4), (0.75, -1, 0.2, 0)])
def test_the_best_answer_blends_score_and_result(blend, result, q, draw):
    sample = {
        "expected": torch.tensor([0.8]),
        "result": torch.tensor([float(result)]),
        "best": torch.tensor([0]),
    }
    wdl = torch.zeros(1, 3, requires_grad=True)
    for _ in range(400):
        loss = measure(wdl, torch.zeros(1, 2), sample, blend=blend, policy_weight=1).loss
        wdl = wdl - 2 * torch.autograd.grad(loss, wdl)[0]
    shares = wdl.softmax(1)[0].tolist()
    assert (shares[0] - shares[2], shares[1]) == pytest.approx((q, draw), abs=0.03)


@pytest.mark.parametrize(
    ("losses", "patience", "tolerance", "stalled"),
    [
        ([3, 4, 5, 6], 0, 0, False),
        ([3, 2, 2.5], 2, 0, False),
        ([3, 2, 2.5, 2], 2, 0, True),
        ([3, 4, 2.9, 4], 2, 0, False),
        ([3, 2.95], 0, 0.1, True),
        ([3, 2.8], 0, 0.1, False),
        ([3, 2.94, 2.88], 2, 0.1, False),  # Small gains add up.
    ],
)
def test_early_stopping_rule(losses, patience, tolerance, stalled):
    rows = [{"validation_loss": loss} for loss in losses]
    assert has_stalled(rows, patience, tolerance) == stalled
