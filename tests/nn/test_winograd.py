import numpy as np
import onnx
import pytest

from batchmate import Evaluator
from batchmate.nn.graph import Graph
from batchmate.nn.network import load_network
from batchmate.nn.precision import parse_model
from batchmate.nn.providers.backend import open_runtime, session_options
from batchmate.nn.providers.cpu_session import CPU, simplified
from batchmate.nn.winograd import Winograd
from tests.nn.reference import assert_matches, cases


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("maia-1900.pb.gz", None),
        ("meangirl-8.onnx", "meangirl-8.pb.gz"),
        ("synthetic/random-classical.pb.gz", None),
        ("synthetic/random-se-attnpolicy-in1.pb.gz", None),
    ],
)
def test_the_rewritten_network_still_matches_lc0(networks, tmp_path, name, reference):
    path = networks / name
    model = Winograd(parse_model(simplified(load_network(path)))).rewrite()
    assert "Conv" not in {node.op_type for node in model.graph.node}
    onnx.save(model, tmp_path / "net.onnx")
    evaluator = Evaluator(tmp_path / "net.onnx", provider="cpu")
    assert_matches(evaluator, cases(path.parent, reference or path.name))


def test_other_convolutions_are_left_alone():
    random, graph = np.random.default_rng(0), Graph("mixed")
    x = graph.input("planes", 4, 8, 8)
    for kernel, settings in [
        ((4, 4, 3, 3), {"pads": [1] * 4}),
        ((4, 1, 3, 3), {"pads": [1] * 4, "group": 4}),
        ((4, 4, 3, 3), {"pads": [2] * 4, "dilations": [2, 2]}),
        ((4, 4, 5, 5), {"pads": [2] * 4}),
        ((4, 4, 3, 3), {"pads": [1] * 4}),
        ((4, 4, 3, 3), {}),
        ((4, 4, 3, 3), {"pads": [1] * 4}),  # on the 6x6 that is left
    ]:
        x = graph.node("Tanh", graph.node("Conv", x, random.normal(0, 0.3, kernel), **settings))
    graph.output("result", x, 4, 6, 6)
    plain = graph.finish({}).SerializeToString()
    model = Winograd(parse_model(plain)).rewrite()
    assert [node.op_type for node in model.graph.node].count("Conv") == 5
    inputs = {"planes": random.normal(size=(3, 4, 8, 8)).astype(np.float32)}
    expected, actual = (
        open_runtime(content, CPU, session_options()).run(None, inputs)[0]
        for content in (plain, model.SerializeToString())
    )
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize(("batch_size", "forms"), [(4, 1), (0, 2)])
def test_it_is_used_for_batches_that_gain(networks, empty_cache, batch_size, forms):
    notices = []
    path = networks / "maia-1900.pb.gz"
    Evaluator(path, provider="cpu", batch_size=batch_size, report=notices.append)
    assert (len({file.stat().st_size for file in empty_cache.rglob("*.onnx")}), notices) == (
        forms,
        [],
    )
