"""Files from `lc0 leela2onnx`, which do not say what their input format is."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from batchmate.common.errors import ModelError
from batchmate.nn.cache import content_of
from batchmate.nn.families.lc0 import input_format
from batchmate.nn.families.lc0.family import INPUT_FORMAT_KEY, PLANES
from batchmate.nn.network import load_network

TRAINED = ["maia-1900.pb.gz", "badgyal-3.pb.gz", "meangirl-8.pb.gz", "tinygyal-8.pb"]


def without_metadata(path):
    model = onnx.load_from_string(content_of(load_network(path).source))
    del model.metadata_props[:]
    return model


def saved(model, folder):
    onnx.save(model, folder / "net.onnx")
    return folder / "net.onnx"


@pytest.mark.parametrize("name", TRAINED)
def test_the_usual_format_is_told_once(shared, tmp_path, monkeypatch, name):
    path = saved(without_metadata(shared / "networks" / name), tmp_path)
    assert load_network(path).family == "lc0"
    monkeypatch.delattr(input_format, "_values")
    assert load_network(path).family == "lc0"


@pytest.mark.parametrize("name", TRAINED)
def test_a_trained_network_that_never_saw_the_castling_planes_is_refused(shared, tmp_path, name):
    """Weight decay leaves such planes no weight, as it has left plane 110 in these."""
    model = without_metadata(shared / "networks" / name)
    seen = np.ones((112, 1, 1), np.float32)
    seen[106:108] = 0
    for node in model.graph.node:
        node.input[:] = ["seen" if name == PLANES else name for name in node.input]
    model.graph.initializer.append(numpy_helper.from_array(seen, "mask"))
    model.graph.node.insert(0, helper.make_node("Mul", [PLANES, "mask"], ["seen"]))
    with pytest.raises(ModelError, match=rf"net.onnx: .*load the \.pb\.gz.*{INPUT_FORMAT_KEY}"):
        load_network(saved(model, tmp_path))
    helper.set_model_props(model, {INPUT_FORMAT_KEY: "2"})
    assert load_network(saved(model, tmp_path)).family == "lc0"


@pytest.mark.parametrize("number", [2, 4])
def test_untrained_weights_are_no_sign_of_the_usual_format(shared, tmp_path, number):
    model = without_metadata(shared / f"networks/synthetic/random-se-attnpolicy-in{number}.pb.gz")
    with pytest.raises(ModelError, match="input format"):
        load_network(saved(model, tmp_path))
