"""Ranking a grid's trials. tests/cluster runs one."""

import pytest

from batchmate.common.errors import JobError, OptionError
from batchmate.training.trainer.grid import points_of, report


@pytest.fixture
def results(tmp_path):
    found = [{"error": "diverged"}]
    for name, loss, error in (("low loss", 0.1, 0.9), ("low error", 0.2, 0.8)):
        (tmp_path / name).write_text(name)
        found.append({"model": tmp_path / name, "validation_loss": loss, "value_error": error})
    return found


@pytest.mark.parametrize(("name", "winner"), [("seed", "low loss"), ("policy_weight", "low error")])
def test_losses_rank_trials_only_if_they_mean_the_same(tmp_path, results, name, winner):
    figures = report(tmp_path, points_of({name: [0, 1, 2, 1]}), results)
    assert (tmp_path / "model.onnx").read_text() == winner
    assert figures["trials"][-1] == {name: 0, "error": "diverged"}


def test_a_grid_with_no_result_is_an_error(tmp_path, results):
    with pytest.raises(JobError, match="every trial failed; with seed=0: diverged"):
        report(tmp_path, [{"seed": 0}], results[:1])


def test_a_vast_grid_is_refused_before_it_is_made():
    with pytest.raises(OptionError, match="at most"):
        points_of({name: range(1000) for name in ("seed", "steps", "patience")})
