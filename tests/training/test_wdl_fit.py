"""The model of win, draw and loss: fitting it, and what the engine reports with it."""

import chess
import chess.engine
import numpy as np
import onnx
import pytest

from batchmate import Engine
from batchmate.common.errors import BatchmateError
from batchmate.model.built_in import DEFAULT
from batchmate.nn.wdl_model import WDL_MODEL_KEY, WdlModel
from batchmate.training.wdl_fit import Observations, calibration, fit, read_observations

TRUTH = WdlModel([200, 120, 80, 90], [35, 60, 50, 70])
GAME = """[Result "0-1"]
[FEN "4k3/8/8/3q4/4P3/8/8/4K2R w - - 0 1"]

1. exd5 {+5.00/7 0.1s} Kd7 {-4.00/7 0.1s} 2. Rh6 {book} Kc7 {+0.25/7 0.1s} 0-1
"""


def drawn_from(model, seed):
    random = np.random.default_rng(seed)
    scores, material = random.normal(0, 200, 30_000), random.uniform(0, 78, 30_000)
    outcomes = (model.chances(scores, material).cumsum(0) < random.random(30_000)).sum(0)
    return Observations(scores, material, outcomes)


def largest_gap(model, observations):
    return max(
        abs(each.predicted - each.real) for each in calibration(model, observations).values()
    )


def test_a_fit_finds_the_model_and_holds_on_other_games():
    model = fit(drawn_from(TRUTH, 0))
    assert np.array(model) == pytest.approx(np.array(TRUTH), rel=0.15)
    assert largest_gap(model, drawn_from(TRUTH, 1)) < 0.04
    assert largest_gap(WdlModel([60] * 4, [100] * 4), drawn_from(TRUTH, 1)) > 0.2


def test_moves_are_seen_by_their_movers(tmp_path):
    (path := tmp_path / "games.pgn").write_text(GAME)
    assert np.array(read_observations([path])).T.tolist() == [
        [500, 15, 2],
        [-400, 6, 0],
        [25, 6, 0],
    ]


def test_unfinished_games_are_not_taken_for_draws(tmp_path):
    unfinished = GAME.replace("0-1", "*")
    (path := tmp_path / "games.pgn").write_text(f"{unfinished}\n{GAME}")
    assert read_observations([path]).outcomes.tolist() == [2, 0, 0]
    path.write_text(unfinished)
    with pytest.raises(BatchmateError, match="no finished game"):
        read_observations([path])


def network_with(text, folder):
    model = onnx.load(DEFAULT)
    metadata = {each.key: each.value for each in model.metadata_props if each.key != WDL_MODEL_KEY}
    onnx.helper.set_model_props(model, metadata | ({WDL_MODEL_KEY: text} if text else {}))
    onnx.save(model, folder / "network.onnx")
    return folder / "network.onnx"


def test_the_engine_reports_by_its_networks_model(tmp_path):
    with Engine(network_with("500 400 300 100 10 20 30 50", tmp_path)) as engine:
        info = engine.analyse(chess.Board(), chess.engine.Limit(nodes=50))
    score = info["score"].white().score()
    win, loss = (1000 / (1 + np.exp((100 - each) / 50)) for each in (score, -score))
    wdl = info["wdl"].white()
    assert (wdl.wins, wdl.losses) == pytest.approx((win, loss), abs=1)


@pytest.mark.parametrize("text", [None, "100 " * 4 + "500 " * 4])
def test_a_bare_king_never_wins(text, tmp_path):
    with Engine(network_with(text, tmp_path)) as engine:
        for mover in "wb":
            board = chess.Board(f"8/8/4k3/8/8/2BNK3/8/8 {mover}")
            wdl = engine.analyse(board, chess.engine.Limit(nodes=50))["wdl"].white()
            assert (wdl.losses, wdl.total()) == (0, 1000)


@pytest.mark.parametrize("text", ["1 2 3", "9 " * 7 + "0", "9 " * 7 + "nan", "sharp"])
def test_a_bad_model_is_refused(text, tmp_path):
    with pytest.raises(BatchmateError, match="wdl_model must be eight numbers"):
        Engine(network_with(text, tmp_path))
