"""The native network as the CPU runs it, against ONNX Runtime on the whole file."""

import random

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from batchmate.board.game import Game
from batchmate.common.errors import ModelError
from batchmate.nn.evaluate_games import ask
from batchmate.nn.evaluator import Evaluator
from batchmate.nn.families.native.encoding import NativeBatch
from batchmate.nn.families.native.lookups import LookUpBatch
from batchmate.nn.providers.cpu_session import open_cpu_session
from tests.nn.families.test_native_features import CROWDED, SPECIAL


@pytest.fixture(scope="module")
def games():
    generator, found = random.Random(2), [Game(CROWDED), Game(SPECIAL)]
    for _ in range(4):
        game = Game()
        while not game.ending() and game.ply < 150:
            found.append(game.copy())
            game.push(generator.choice(game.legal_moves()))
    return found


@pytest.fixture
def model():
    return onnx.load(Evaluator(provider="cpu").network.path)


def change_weights(model, change):
    for weight in model.graph.initializer:
        array = change(weight.name, numpy_helper.to_array(weight))
        weight.CopyFrom(numpy_helper.from_array(array, weight.name))


def faithful_batch(model, folder, games):
    """The kind of batch that the CPU uses for `model`, whose answers are checked."""
    onnx.save(model, folder / "network.onnx")
    evaluator = Evaluator(folder / "network.onnx", provider="cpu")
    (session,) = evaluator.sessions(1)
    whole = open_cpu_session(evaluator.network)
    assert isinstance(whole.batch, NativeBatch)
    for ours, expected in zip(ask(session, games), ask(whole, games), strict=True):
        assert (ours.q, ours.draw) == pytest.approx((expected.q, expected.draw), abs=1e-4)
        np.testing.assert_allclose(ours.priors, expected.priors, atol=1e-4)
    return type(session.batch)


def test_the_default_network_does_its_own_look_ups(model, tmp_path, games):
    assert faithful_batch(model, tmp_path, games) is LookUpBatch


def test_the_largest_weights_do_not_spill_into_their_neighbours(model, tmp_path, games):
    def extreme(name, array):
        if name == "pieces.own":
            return np.resize(np.int8([127, -128, 3]), array.shape[1]) + np.zeros_like(array)
        return array

    change_weights(model, extreme)
    assert faithful_batch(model, tmp_path, games) is LookUpBatch


def test_a_graph_with_other_names_runs_whole(model, tmp_path, games):
    renamed = onnx.load_from_string(model.SerializeToString().replace(b"moves.own", b"moves.new"))
    assert faithful_batch(renamed, tmp_path, games) is NativeBatch


def test_a_graph_with_another_step_runs_whole(model, tmp_path, games):
    (last,) = (node for node in model.graph.node if "policy" in node.output)
    last.output[0] = "draft"
    model.graph.node.append(onnx.helper.make_node("Neg", ["draft"], ["policy"]))
    assert faithful_batch(model, tmp_path, games) is NativeBatch


def test_a_weight_that_is_no_number_is_an_error(model, tmp_path):
    change_weights(model, lambda name, array: array * np.nan if name == "moves.own" else array)
    onnx.save(model, tmp_path / "network.onnx")
    with pytest.raises(ModelError, match="NaN"):
        Evaluator(tmp_path / "network.onnx", provider="cpu").evaluate(Game())
