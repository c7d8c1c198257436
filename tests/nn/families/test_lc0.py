import gzip
import math
import warnings

import chess
import ml_dtypes
import onnx
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16

from batchmate import Evaluator
from batchmate.common.errors import ModelError
from batchmate.nn.cache import content_of
from batchmate.nn.families.lc0.file import Net, values
from batchmate.nn.network import load_network
from batchmate.nn.onnx.precision import parse_model
from batchmate.nn.onnx.signature import read_signature
from batchmate.nn.providers.runtime import in_fp16
from tests.conftest import ROOT
from tests.nn.families.reference import assert_matches, cases

REAL = ["maia-1900.pb.gz", "badgyal-3.pb.gz", "meangirl-8.pb.gz", "tinygyal-8.pb"]
SYNTHETIC = [
    "random-classical.pb.gz",
    "random-se-attnpolicy-in1.pb.gz",
    "random-se-attnpolicy-in2.pb.gz",
    "random-se-attnpolicy-in4.pb.gz",
    "random-attnbody-map.pb.gz",
    "random-attnbody-dense.pb.gz",
]


@pytest.mark.parametrize("name", [*REAL, *(f"synthetic/{name}" for name in SYNTHETIC)])
def test_outputs_match_lc0(networks, name):
    path = networks / name
    with Evaluator(path, provider="cpu") as evaluator:
        assert_matches(evaluator, cases(path.parent, path.name))


def test_leela2onnx_file_matches_lc0(networks):
    with Evaluator(networks / "meangirl-8.onnx", provider="cpu") as evaluator:
        assert_matches(evaluator, cases(networks, "meangirl-8.pb.gz"))


def read_net(path):
    return Net.FromString(gzip.decompress(path.read_bytes()))


def write_net(path, net):
    path.write_bytes(net.SerializeToString())
    return path


def layers_of(message):
    for field, value in message.ListFields():
        if field.message_type:
            for item in [value] if hasattr(value, "ListFields") else value:
                yield from [item] if field.message_type.name == "Layer" else layers_of(item)


ENCODERS = {
    2: lambda numbers: numbers.astype("<f2"),
    3: lambda numbers: numbers.astype(ml_dtypes.bfloat16),
    4: lambda numbers: numbers.astype("<f4"),
}


@pytest.mark.parametrize(("encoding", "tolerance"), [(2, 0.01), (3, 0.08), (4, 5e-4)])
def test_weights_stored_as_floats(networks, tmp_path, encoding, tolerance):
    net = read_net(networks / "meangirl-8.pb.gz")
    for layer in layers_of(net.weights):
        layer.data, layer.encoding = ENCODERS[encoding](values(layer)).tobytes(), encoding
    with Evaluator(write_net(tmp_path / "net.pb", net), provider="cpu") as evaluator:
        assert_matches(evaluator, cases(networks, "meangirl-8.pb.gz"), tolerance)


@pytest.mark.parametrize(("data_type", "tolerance"), [(1, 5e-4), (10, 0.02)])
def test_embedded_onnx_keeps_its_input_format_and_names(networks, tmp_path, data_type, tolerance):
    original = networks / "synthetic/random-se-attnpolicy-in4.pb.gz"
    model = parse_model(load_network(original).source)
    model.ClearField("metadata_props")
    model = onnx.compose.add_prefix(model, "own")
    net = Net(magic=0x1C0)
    net.format.network.structure, net.format.network.input = 5, 4
    net.onnx.model = (model if data_type == 1 else all_fp16(model)).SerializeToString()
    net.onnx.type, net.onnx.planes, net.onnx.wdl = data_type, "own/input/planes", "own/output/wdl"
    net.onnx.policy, net.onnx.moves_left = "own/output/policy", "own/output/mlh"
    with Evaluator(write_net(tmp_path / "net.pb", net), provider="cpu") as evaluator:
        assert_matches(evaluator, cases(original.parent, original.name), tolerance)


def all_fp16(model):
    with warnings.catch_warnings(action="ignore"):
        return convert_float_to_float16(model)


def test_an_onnx_file_with_fp16_inputs(networks, tmp_path):
    onnx.save(all_fp16(onnx.load(networks / "meangirl-8.onnx")), tmp_path / "half.onnx")
    with Evaluator(tmp_path / "half.onnx", provider="cpu") as evaluator:
        assert_matches(evaluator, cases(networks, "meangirl-8.pb.gz"), 0.01)


@pytest.mark.parametrize("name", ["maia-1900.pb.gz", "synthetic/random-attnbody-dense.pb.gz"])
def test_the_fp16_graph_stays_near_fp32(networks, name):
    path = networks / name
    assert read_signature(content_of(in_fp16(load_network(path)))).precision == "fp16"
    with Evaluator(path, provider="cpu", precision="fp16") as evaluator:
        assert_matches(evaluator, cases(path.parent, path.name), 0.02)


def forget_the_format(net):
    net.format.ClearField("network")


def call_it_residual(net):
    net.format.network.structure = 4
    for field in ("embedding", "smolgen_activation", "ffn_activation"):
        net.format.network.ClearField(field)


def call_it_single_headed(net):
    net.format.network.structure = 6
    net.format.network.ClearField("embedding")


@pytest.mark.parametrize(
    ("name", "make_old"),
    [
        ("random-classical.pb.gz", forget_the_format),
        ("random-attnbody-map.pb.gz", call_it_residual),
        ("random-attnbody-dense.pb.gz", call_it_single_headed),
    ],
)
def test_old_headers_are_repaired(networks, tmp_path, name, make_old):
    net = read_net(networks / "synthetic" / name)
    make_old(net)
    with Evaluator(write_net(tmp_path / "net.pb", net), provider="cpu") as evaluator:
        assert_matches(evaluator, cases(networks / "synthetic", name))


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda net: setattr(net.format.network, "input", 77), "input format 77 is unknown"),
        (lambda net: setattr(net.format.network, "structure", 9), "structure 9 is unknown"),
        (lambda net: setattr(net.format.network, "policy", 9), "policy head 9"),
        (lambda net: setattr(net.weights.stem.weights, "encoding", 9), "encoding 9 is unknown"),
        (lambda net: setattr(net.weights.value_w, "data", b"ab"), "layers do not fit together"),
        (lambda net: net.weights.blocks[1].ClearField("second"), "a layer is missing"),
        (lambda net: net.ClearField("weights"), "holds no weights"),
    ],
)
def test_a_file_that_makes_no_sense_is_refused(networks, tmp_path, damage, words):
    net = read_net(networks / "meangirl-8.pb.gz")
    damage(net)
    with pytest.raises(ModelError, match=f"net.pb: .*{words}"):
        Evaluator(write_net(tmp_path / "net.pb", net))


def test_a_converted_file_from_the_first_release_keeps_its_input_format():
    """Its value is the tanh of plane 109, which format 4 divides by 100."""
    with Evaluator(ROOT / "tests/fixtures/converted-lc0-v1.onnx", provider="cpu") as evaluator:
        prediction = evaluator.evaluate(chess.Board("4k3/8/8/8/8/8/8/R3K3 w - - 50 80"))
    assert prediction.q == pytest.approx(math.tanh(0.5))
