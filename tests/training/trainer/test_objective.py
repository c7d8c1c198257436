import pytest
import torch

from batchmate.training.trainer.history import has_stalled
from batchmate.training.trainer.objective import measure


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


def test_an_unknown_result_leaves_the_score_alone_and_teaches_no_draws():
    sample = {
        "expected": torch.tensor([0.6]),
        "result": torch.tensor([torch.nan]),
        "best": torch.tensor([0]),
    }
    for shares in ([0.55, 0.1, 0.35], [0.25, 0.7, 0.05]):  # Both have that expected score.
        wdl = torch.tensor([shares]).log().requires_grad_()
        loss = measure(wdl, torch.zeros(1, 2), sample, blend=0.25, policy_weight=1).loss
        assert torch.autograd.grad(loss, wdl)[0].abs().max() < 1e-6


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
